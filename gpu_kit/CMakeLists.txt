# The target gpu_kit fills the folder gpu-kit of the build. See docs/xla.md.
add_executable(gpu_kit_train train.c)
target_link_libraries(gpu_kit_train PRIVATE Tenon::tenon m)

set(programs tenon_cli gpu_kit_train xla_backend_test xla_partition_test xla_sharding_test device_placement_test)
list(TRANSFORM programs REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE files)
add_custom_target(gpu_kit VERBATIM DEPENDS ${programs}
  COMMAND ${CMAKE_COMMAND} -DKIT=${PROJECT_BINARY_DIR}/gpu-kit "-DPROGRAMS=${files}" -DSTRIP=${CMAKE_STRIP}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake)
