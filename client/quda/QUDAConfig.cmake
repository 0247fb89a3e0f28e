# The package that a host finds in place of QUDA's. It leaves QUDA_TARGET_CUDA unset, so the host needs no CUDA.
if(NOT TARGET QUDA::quda)
  get_filename_component(quarkd_quda_home "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(QUDA::quda SHARED IMPORTED)
  set_target_properties(QUDA::quda PROPERTIES
    IMPORTED_LOCATION "${quarkd_quda_home}/lib/libquarkd-milc.so.0"
    INTERFACE_INCLUDE_DIRECTORIES "${quarkd_quda_home}/include")
  unset(quarkd_quda_home)
endif()
