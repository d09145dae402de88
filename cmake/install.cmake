# The installed package is only text, so it needs no build, suits any compiler, and can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(headers_to ${CMAKE_INSTALL_INCLUDEDIR}/sinter)
set(package_to ${CMAKE_INSTALL_DATADIR}/cmake/sinter)

# CMake would copy the links in include/sinter as they are, and leave them dangling.
file(GLOB entries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/sinter/*)
foreach(entry IN LISTS entries)
  file(REAL_PATH ${entry} real)
  if(IS_DIRECTORY ${real})
    install(DIRECTORY ${real} DESTINATION ${headers_to} FILES_MATCHING PATTERN *.hpp PATTERN compiled.cpp)
  elseif(entry MATCHES "\\.hpp$")
    install(FILES ${real} DESTINATION ${headers_to})
  endif()
endforeach()
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

install(TARGETS sinter EXPORT sinter-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT sinter-targets NAMESPACE sinter:: DESTINATION ${package_to})
write_basic_package_version_file(sinter-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES cmake/sinter-config.cmake cmake/sinter-parts.cmake ${PROJECT_BINARY_DIR}/sinter-config-version.cmake
        DESTINATION ${package_to})

file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(PREPEND pc_includedir "\${pcfiledir}/")
configure_file(cmake/sinter.pc.in sinter.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sinter.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  # Otherwise the targets `install` and `package` would first build the tests and the samples.
  set(CMAKE_SKIP_INSTALL_ALL_DEPENDENCY ON)
  set(CMAKE_SKIP_PACKAGE_ALL_DEPENDENCY ON)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME sinter-${PROJECT_VERSION})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/build" "^${PROJECT_BINARY_DIR}/")
  include(CPack)
endif()
