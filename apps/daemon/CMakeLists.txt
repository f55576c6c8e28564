add_executable(joulemarkd listener.cpp main.cpp)
joulemark_program(joulemarkd)
target_compile_options(joulemarkd PRIVATE -fstack-protector-strong)
target_link_options(joulemarkd PRIVATE -Wl,-z,relro -Wl,-z,now)
