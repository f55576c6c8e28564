"""Pictures and the HTML report. The figures in them come from C++; this package only draws."""
