# find_package(Tenon) gives Tenon::tenon (the shared library), Tenon::tenon_static and Tenon::cli (the tenon program),
# and Tenon::mpi if that is installed. To require it, ask for the component mpi.
include("${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/TenonMpiTargets.cmake" OPTIONAL)

foreach(tenon_component ${Tenon_FIND_COMPONENTS})
  if(TARGET Tenon::${tenon_component})
    set(Tenon_${tenon_component}_FOUND TRUE)
  elseif(Tenon_FIND_REQUIRED_${tenon_component})
    set(Tenon_FOUND FALSE)
    set(Tenon_NOT_FOUND_MESSAGE "This copy of Tenon has no component ${tenon_component}")
  endif()
endforeach()
