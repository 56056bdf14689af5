cmake_minimum_required(VERSION 3.18)
project(hetero_boost LANGUAGES NONE)

# The kernel is optional: without it the package runs on gmpy2, and says so when it trains.
if(DEFINED ENV{CXX})
  separate_arguments(compiler UNIX_COMMAND "$ENV{CXX}")
  list(GET compiler 0 compiler)
  find_program(named_compiler "${compiler}")
endif()
if(NOT DEFINED ENV{CXX} OR named_compiler)
  include(CheckLanguage)
  check_language(CXX)
endif()
if(CMAKE_CXX_COMPILER)
  enable_language(CXX)
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND
   OR NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang"
   OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  message(WARNING "No kernel: it needs x86-64, GCC or Clang, and Python's headers.")
  return()
endif()

find_package(nanobind CONFIG REQUIRED)

# A compiler that is too old for the kernels counts as none. Paillier's asks the most of it. The
# trial is not optimised, so is quick.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_TRY_COMPILE_CONFIGURATION Debug)
file(GLOB sources crypto/kernel/*.cpp)
try_compile(kernel_compiles ${CMAKE_BINARY_DIR}/trial SOURCES ${sources}
  CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${Python_INCLUDE_DIRS};${NB_DIR}/include"
  COMPILE_DEFINITIONS -g0 -mavx2 -mfma -mavx512f -mavx512ifma
  CXX_STANDARD 17
  OUTPUT_VARIABLE trial_output)
if(NOT kernel_compiles)
  message(WARNING "${trial_output}\nNo kernel: ${CMAKE_CXX_COMPILER} cannot compile it. "
    "For full speed, set CXX to GCC 10 or later, and install again.")
  return()
endif()

option(SANITIZE "Build the kernels with ASan and UBSan" OFF)

# Builds the sources in `folder` as the module `name` of the Python package at `destination`.
# A file whose name ends in avx2 or ifma gets those instructions. All others must run on any x86-64.
function(add_kernel name folder destination)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  file(GLOB avx2_sources ${folder}/*avx2.cpp)
  file(GLOB ifma_sources ${folder}/*ifma.cpp)
  nanobind_add_module(${name} NOMINSIZE ${sources})
  # The floating-point code relies on exact IEEE rounding.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-psabi -fno-fast-math ${ARGN})
  set_source_files_properties(${avx2_sources} PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(${ifma_sources} PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512ifma")
  if(SANITIZE)
    target_compile_options(${name} PRIVATE -g -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(${name} PRIVATE -fsanitize=address,undefined)
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION ${destination} COMPONENT ${name})
endfunction()

add_kernel(_kernel crypto/kernel hetero_crypto)
# A fused multiply-add would round a split's gain otherwise than NumPy does.
add_kernel(_tree_kernel tree_kernel hetero_boost/tree -ffp-contract=off)
add_kernel(_curve crypto/curve_kernel hetero_crypto)
add_kernel(_lattice crypto/lattice_kernel hetero_crypto)
add_kernel(_transfers crypto/transfer_kernel hetero_crypto)
