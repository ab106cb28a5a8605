// NVRTC's functions. They compile for the host, and give that as the cubin.
#include <cstdio>
#include <cstring>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>

#include "device.h"
#include "kernel_abi.h"

namespace cuda_double {
namespace {

constexpr int kInvalidOption = 5;
constexpr int kCompilationError = 6;

struct Program {
  std::string source;
  std::string log;
  std::string image;
};

std::string Read(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

std::string Quoted(const std::string& word) {
  std::string quoted = " '";
  for (const char c : word) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

// Signed overflow traps, since CUDA leaves it undefined too.
std::string Command() {
  return Quoted(CUDA_DOUBLE_CXX) +
         " -std=c++17 -shared -fPIC -fvisibility=hidden -pipe -w -ftrapv"
         " -ffp-contract=off" +
         (HasAddressSanitizer() ? " -fsanitize=address" : "") + " -include" +
         Quoted(CUDA_DOUBLE_DIR "/cuda_on_host.h");
}

// A line for each `extern "C" __global__ void [__launch_bounds__(N)] NAME(`.
std::string Exports(const std::string& source) {
  const std::string head = "extern \"C\" __global__ void";
  const std::string bounds = " __launch_bounds__(";
  std::string lines = "\n";
  for (size_t at = 0; (at = source.find(head, at)) != std::string::npos;) {
    at += head.size();
    std::string most = "1024";
    if (source.compare(at, bounds.size(), bounds) == 0) {
      at += bounds.size();
      most = source.substr(at, source.find_first_of(",)", at) - at);
      at = source.find(')', at) + 1;
    }
    lines += "CUDA_DOUBLE_EXPORT(";
    lines += source.substr(at, source.find('(', at) - at);
    lines += ", " + most + ")\n";
  }
  return lines;
}

int Compile(Program& program, int architecture, bool is_ptx,
            const std::string& defines) {
  const ScratchFile source(program.source + Exports(program.source));
  const ScratchFile library;
  const ScratchFile log;
  const std::string command =
      Command() + defines + " -x c++" + Quoted(source.path()) + " -o" +
      Quoted(library.path()) + " 2>" + Quoted(log.path());
  const int status =
      std::system(command.c_str());  // NOLINT(*-command-processor)
  program.log = Read(log.path());
  if (status != 0) return kCompilationError;
  const std::string bytes = Read(library.path());
  const ImageHeader header{ImageHeader::kMagic, architecture, is_ptx,
                           bytes.size()};
  program.image.assign(reinterpret_cast<const char*>(&header), sizeof(header));
  program.image += bytes;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// The minor version enters mechfuse's cache keys, so it covers all that shapes
// images.
int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  *minor =
      static_cast<int>(std::hash<std::string>()(
                           Command() + Read(CUDA_DOUBLE_DIR "/cuda_on_host.h") +
                           Read(CUDA_DOUBLE_DIR "/kernel_abi.h")) >>
                       33);
  return 0;
}

const char* nvrtcGetErrorString(int result) {
  return result == kInvalidOption ? "NVRTC_ERROR_INVALID_OPTION"
                                  : "NVRTC_ERROR_COMPILATION";
}

int nvrtcCreateProgram(Program** program, const char* source, const char*, int,
                       const char* const*, const char* const*) {
  *program = new Program{source};
  return 0;
}

int nvrtcCompileProgram(Program* program, int count,
                        const char* const* options) {
  const std::string flag = "--gpu-architecture=";
  bool is_ptx = false;
  int architecture = 0;
  std::string defines;
  for (int k = 0; k < count; ++k) {
    const std::string option = options[k];
    if (option.starts_with("-D")) defines += Quoted(option);
    if (option.starts_with(flag)) {
      is_ptx = option.starts_with(flag + "compute_");
      std::istringstream(option.substr(option.find('_') + 1)) >> architecture;
    }
  }
  return architecture < 75 ? kInvalidOption
                           : Compile(*program, architecture, is_ptx, defines);
}

int nvrtcGetProgramLogSize(Program* program, size_t* size) {
  *size = program->log.size() + 1;
  return 0;
}

int nvrtcGetProgramLog(Program* program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return 0;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) {
  *size = program->image.size();
  return 0;
}

int nvrtcGetCUBIN(Program* program, char* image) {
  program->image.copy(image, program->image.size());
  return 0;
}

int nvrtcGetPTXSize(Program* program, size_t* size) {
  return nvrtcGetCUBINSize(program, size);
}

int nvrtcGetPTX(Program* program, char* image) {
  return nvrtcGetCUBIN(program, image);
}

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  *program = nullptr;
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace cuda_double
