/* The kernel maps a program's code 64 kB at a time. So the code that is not needed for recording is
   kept together, where it takes no memory until it is used. A template goes with its arguments. */
SECTIONS {
  .text.features : {
    *(.text.*regions_folder*)
    *(.text.*serving_folder*)
    *(.text.*functions_folder*)
    *(.text.*report_folder*)
    *(.text.*compare_folder*)
    *(.text.*bench_folder*)
    *(.text.*figures_folder*)
    *(.text.*layers_folder*)
    *(.text.*import_folder*)
    *(.text.*textio_folder*)
    *(.text.*stacks_folder*)
    *(.text.*daemon_folder*)
    *(.text.*optimize_folder*)
    *(.text.*pipeline_folder*)
    *(.text.*control_folder*)
    *(.text.*tuning_folder*)
    *(.text.*proxy_folder*)
    *(.text.*footprint_folder*)
    *(.text.*load_folder*)
    *(.text.*Report* .text.*Reader* .text.*Pairing* .text.*Stack* .text.*Analysis* .text.*Marks*)
    *(.text.*Eigen* .text.*nlohmann*parser* .text.*nlohmann*lexer* .text.*nlohmann*sax*)
    *libstdc++.a:*locale*.o(.text*)
    *libstdc++.a:*facets.o(.text*)
    *libstdc++.a:*members*.o(.text*)
    *libstdc++.a:cp-demangle.o(.text*)
  }
} INSERT AFTER .text;
