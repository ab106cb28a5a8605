// Constants of the vector math. Written by derive_coefficients.py; do not edit.
// Polynomials start with the constant term.
#ifndef MECHFUSE_CODEGEN_SIMD_COEFFICIENTS_H_
#define MECHFUSE_CODEGEN_SIMD_COEFFICIENTS_H_

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// Leading and trailing parts. An exponent times kLn2[0] is exact.
[[maybe_unused]] constexpr double kLn2[] = {0x1.62e42fefa3800p-1,
                                            0x1.ef35793c76730p-45};
[[maybe_unused]] constexpr double kLog10E[] = {0x1.bcb7b1526e50ep-2,
                                               0x1.95355baaafad3p-57};
[[maybe_unused]] constexpr double kFloatLn2[] = {0x1.62e4000000000p-1,
                                                 0x1.7f7d1cf79abcap-20};
[[maybe_unused]] constexpr double kTwoThirds[] = {0x1.5555555555555p-1,
                                                  0x1.5555555555555p-55};

// (exp(r) - 1 - r)/r^2 for |r| <= log(2)/2.
[[maybe_unused]] constexpr double kExpSeries[] = {
    0x1.0000000000005p-1,  0x1.555555555553ep-3,  0x1.555555555211fp-5,
    0x1.1111111117ddcp-7,  0x1.6c16c17f28c76p-10, 0x1.a01a017af6bc3p-13,
    0x1.a019a6b60ccafp-16, 0x1.71de7b325c010p-19, 0x1.28a27a1f30f63p-22,
    0x1.ae7f82aa3da56p-26};
[[maybe_unused]] constexpr double kFloatExpSeries[] = {
    0x1.fffffdd15aaf6p-2, 0x1.5554adfee8658p-3, 0x1.5557487ee0439p-5,
    0x1.1228be7863088p-7, 0x1.6b4889d7a9859p-10};

// The same for |r| <= log(2)/32.
[[maybe_unused]] constexpr double kShortExpSeries[] = {
    0x1.fffffffffff7ep-2, 0x1.555555548ba35p-3, 0x1.5555555bb3df3p-5,
    0x1.11123cefd66d7p-7, 0x1.6c12e666bf83fp-10};
[[maybe_unused]] constexpr double kShortExpm1Series[] = {
    0x1.0000000000003p-1, 0x1.5555555555552p-3,  0x1.55555554a08e2p-5,
    0x1.111111113d307p-7, 0x1.6c1828b5f8b91p-10, 0x1.a01a87d47a4b5p-13};

// (2^r - 1)/r for |r| <= 1/2, and the short one for |r| <= 1/32.
[[maybe_unused]] constexpr double kExp2Series[] = {
    0x1.62e42fefa3a17p-1,  0x1.ebfbdff82c466p-3,  0x1.c6b08d703d5c5p-5,
    0x1.3b2ab6fbd00bap-7,  0x1.5d87fe9ca4f56p-10, 0x1.4309127e6b1f5p-13,
    0x1.ffcb563c1b78ap-17, 0x1.62c11ed8e51e0p-20, 0x1.b673c745cf643p-24,
    0x1.e3e888ab1158bp-28};
[[maybe_unused]] constexpr double kFloatExp2Series[] = {
    0x1.62e4250b30b19p-1, 0x1.ebf9b60fd10c2p-3, 0x1.c6baa99ded6d2p-5,
    0x1.3cec15315ce3bp-7, 0x1.5a85028c3e4cep-10};
[[maybe_unused]] constexpr double kShortExp2Series[] = {
    0x1.62e42fefa39fdp-1, 0x1.ebfbdff82c55ep-3,  0x1.c6b08d6e8cd50p-5,
    0x1.3b2ab6fdb6092p-7, 0x1.5d89bd5cd2c6fp-10, 0x1.430860cad2ee2p-13};

// 2^(j/16) = kRootsOfTwo[j] (1 + kRootErrors[j]).
[[maybe_unused]] constexpr double kRootsOfTwo[] = {
    0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0,
    0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0,
    0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0, 0x1.6a09e667f3bcdp+0,
    0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
    0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0,
    0x1.ea4afa2a490dap+0};
[[maybe_unused]] constexpr double kRootErrors[] = {0x0.0p+0,
                                                   0x1.79aa65d837b6dp-54,
                                                   -0x1.01b15eaa59348p-55,
                                                   0x1.68efde3a8a894p-54,
                                                   0x1.34d754db0abb6p-55,
                                                   0x1.59f48a72a4c6dp-55,
                                                   0x1.690cebb7aafb0p-56,
                                                   0x1.063e1e21c5409p-54,
                                                   -0x1.3b3efbf5e2228p-54,
                                                   -0x1.b32dcb94da51dp-56,
                                                   0x1.db72fc1f0eab4p-55,
                                                   0x1.1affc2b91ce27p-56,
                                                   0x1.c1a7792cb3387p-55,
                                                   0x1.36eae30af0cb3p-56,
                                                   0x1.4a385a63d07a7p-56,
                                                   -0x1.ff7128fd391f0p-55};

// (2 atanh(s) - 2s - 2s^3/3)/s^5 in powers of s^2, for |s| <= 0.1716.
[[maybe_unused]] constexpr double kLogSeries[] = {
    0x1.9999999999995p-2, 0x1.249249249314fp-2, 0x1.c71c71c56473bp-3,
    0x1.745d183dd16d9p-3, 0x1.3b13600773d89p-3, 0x1.11211164a22c0p-3,
    0x1.de265659247dbp-4, 0x1.eb74606ccab86p-4};
[[maybe_unused]] constexpr double kFloatLogSeries[] = {0x1.997aa6ae304f7p-2,
                                                       0x1.2f6a6456ee0c2p-2};

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_COEFFICIENTS_H_
