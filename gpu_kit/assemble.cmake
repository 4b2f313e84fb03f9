# Copies PROGRAMS into the folder KIT, with the scripts and each library that a machine which runs JAX may lack.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH source)
file(REMOVE_RECURSE ${KIT})
file(COPY ${source}/gpu_kit/run.py DESTINATION ${KIT})
file(COPY ${source}/gpu_kit/programs.py ${source}/gpu_kit/train.py DESTINATION ${KIT}/gpu_kit)
file(COPY ${source}/checks/functions.py ${source}/checks/harness.py DESTINATION ${KIT}/checks)
file(COPY ${source}/tests/stablehlo/programs DESTINATION ${KIT})
file(COPY ${PROGRAMS} DESTINATION ${KIT}/bin)

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${PROGRAMS} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
file(COPY ${libraries} DESTINATION ${KIT}/lib FOLLOW_SYMLINK_CHAIN)

file(GLOB binaries ${KIT}/bin/* ${KIT}/lib/libtenon.*)
execute_process(COMMAND ${STRIP} ${binaries} COMMAND_ERROR_IS_FATAL ANY)
message("Copy ${KIT} to the machine with the GPU, and run its run.py with the Python that has JAX")
