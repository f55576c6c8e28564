add_executable(bare_timer bare_timer.c)
