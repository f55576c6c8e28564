/* The kernel maps a program's code 64 kB at a time. So the code that is not needed for recording is
   kept together, where it takes no memory until it is used. A template goes with its arguments. */
SECTIONS {
  /* A thread that has slept pays for each page that it touches, so sampling gets as few as can be.
     With it goes what runs at every start. */
  .text.sampling : {
    *(.text.hot .text.hot.* .text.*_State_impl*ThreadRoutine*_M_run*)
    *(.text.*open_lane*_M_invoke* .text._ZNSt6vector*6SampleE*emplace_back*)
    *(.text.*Function_handler*7Reading*_M_invoke*)
    *(.text._ZNSt6chrono* .text._ZNKSt6chrono*)
    *(.text.startup .text.startup.*)
  }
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
    *(.text.*load_folder*)
    *(.text.*Report* .text.*Pairing* .text.*Stack* .text.*Analysis* .text.*Marks*)
    *(.text.*Eigen* .text.*nlohmann*parser* .text.*nlohmann*lexer* .text.*nlohmann*sax*)
    *libstdc++.a:*locale*.o(.text*)
    *libstdc++.a:*facets.o(.text*)
    *libstdc++.a:*members*.o(.text*)
    *libstdc++.a:cp-demangle.o(.text*)
  }
} INSERT AFTER .text;
