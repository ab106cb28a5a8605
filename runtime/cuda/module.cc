#include "mechfuse/runtime/cuda/module.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/compiled_graph.h"
#include "mechfuse/runtime/cuda/nvrtc.h"

namespace mechfuse::cuda {
namespace {

absl::StatusOr<std::string> CubinFor(const CompiledGraph& program,
                                     const Device& device, Form form) {
  if (form == Form::kGeneral) {
    return CompileToCubin(program.source.text, device.architecture(),
                          program.cuda.nvrtc_folders);
  }
  std::vector<Image> images;
  for (const auto& [name, cubin] : program.cubins) {
    if (const auto image = ImageNamed(name, cubin)) images.push_back(*image);
  }
  if (const Image* best = device.gpu().BestImage(images)) {
    return std::string(best->bytes);
  }
  return CompileToCubin(kCompactPrefix + program.source.text,
                        device.architecture(), program.cuda.nvrtc_folders);
}

}  // namespace

absl::StatusOr<std::shared_ptr<Module>> Module::Load(
    const Device& device, const std::vector<CudaKernel>& kernels,
    const std::string& cubin) {
  std::shared_ptr<Module> module(new Module(device));
  Handle handle = nullptr;
  const absl::Status status =
      device.Call(&DriverApi::load_module, &handle, cubin.data());
  module->handle_ = Own(device, handle, &DriverApi::unload_module);
  if (!status.ok()) {
    return absl::Status(
        status.code(),
        absl::StrCat(status.message(),
                     ". If the driver is of an older CUDA release than NVRTC, "
                     "update it, or set MECHFUSE_NVRTC to an older library."));
  }
  for (const CudaKernel& kernel : kernels) {
    Handle function = nullptr;
    MF_RETURN_IF_ERROR(device.Call(&DriverApi::get_function, &function, handle,
                                   kernel.name.c_str()));
    module->kernels_[kernel.node] = {&kernel, function,
                                     WrittenData({kernel.node, 1})};
  }
  return module;
}

absl::StatusOr<std::unique_ptr<Workspace>> Module::Take() {
  if (const std::lock_guard lock(mutex_); spare_ != nullptr) {
    return std::move(spare_);
  }
  MF_ASSIGN_OR_RETURN(Stream stream, Stream::Create(device_));
  MF_ASSIGN_OR_RETURN(Memory error_word,
                      Memory::Allocate(device_, sizeof(int)));
  return std::make_unique<Workspace>(
      Workspace{LaunchQueue(std::move(stream)), std::move(error_word)});
}

void Module::Give(std::unique_ptr<Workspace> workspace) {
  const std::lock_guard lock(mutex_);
  spare_.swap(workspace);
}

absl::StatusOr<std::shared_ptr<Module>> ModuleOn(const Device& device,
                                                 const CompiledGraph& program,
                                                 Form form) {
  const std::lock_guard lock(program.cuda.mutex);
  std::shared_ptr<Module>& module =
      program.cuda.modules[{device.gpu().context(), form}];
  if (module == nullptr) {
    if (const std::optional<Release> release = DriverRelease()) {
      MF_RETURN_IF_ERROR(CheckRoomForParameters(program.cuda.kernels,
                                                "the driver", *release,
                                                device.gpu().architecture()));
    }
    MF_ASSIGN_OR_RETURN(const std::string cubin,
                        CubinFor(program, device, form));
    MF_ASSIGN_OR_RETURN(module,
                        Module::Load(device, program.cuda.kernels, cubin));
  }
  return module;
}

}  // namespace mechfuse::cuda
