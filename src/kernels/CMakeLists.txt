grille_layer(kernels USES core mask LINKS hwy::hwy SOURCES
  attention.cpp attention_backward.cpp bf16.cpp decode.cpp extensions.cpp int8.cpp learning.cpp linear.cpp
  peak.cpp precision.cpp product.cpp rowwise.cpp simd.cpp)

# Register tiles are arrays of vectors, which SVE and RVV do not allow; those processors use NEON or plain
# code. SSSE3 would add a quarter to the build for processors from before 2010.
target_compile_definitions(grille_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128|HWY_RVV)")
# A fused multiply-add happens only where the code asks for one, so inlining cannot change a result's bits.
target_compile_options(grille_kernels PRIVATE -ffp-contract=off)
# Unoptimised, they would take minutes to test.
target_compile_options(grille_kernels PRIVATE $<$<CONFIG:Sanitize,Check>:-O1>)
# Highway compiles a file by including it again for each target, so two cannot share a translation unit.
set_target_properties(grille_kernels PROPERTIES UNITY_BUILD OFF)
