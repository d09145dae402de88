// A tool that attaches through NVTX, written against NVIDIA's headers. It keeps a log of the ranges.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <string>
#include <utility>

namespace {

std::string ranges;

int push(const char* name) {
  ranges.append("[").append(name);
  return 0;
}

int pop() {
  ranges += ']';
  return 0;
}

}  // namespace

/// Each range so far, as "[name]".
extern "C" const char* sinter_nvtx_ranges() { return ranges.c_str(); }

/// Refuses tables that differ from those of the headers.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t exported) {
  const auto* version = static_cast<const NvtxExportTableVersionInfo*>(exported(NVTX_ETID_VERSIONINFO));
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(exported(NVTX_ETID_CALLBACKS));
  if (version->struct_size != sizeof *version || version->version != NVTX_VERSION ||
      callbacks->struct_size != sizeof *callbacks)
    return 0;
  version->SetInjectionNvtxVersion(NVTX_VERSION);

  const std::pair<NvtxCallbackModule, unsigned> modules[] = {
      {NVTX_CB_MODULE_CUDA, NVTX_CBID_CUDA_SIZE},     {NVTX_CB_MODULE_OPENCL, NVTX_CBID_OPENCL_SIZE},
      {NVTX_CB_MODULE_CUDART, NVTX_CBID_CUDART_SIZE}, {NVTX_CB_MODULE_CORE2, NVTX_CBID_CORE2_SIZE},
      {NVTX_CB_MODULE_SYNC, NVTX_CBID_SYNC_SIZE},     {NVTX_CB_MODULE_CORE, NVTX_CBID_CORE_SIZE}};
  NvtxFunctionTable table = nullptr;
  for (const auto& [module, expected] : modules) {
    unsigned size = 0;
    if (callbacks->GetModuleFunctionTable(module, &table, &size) == 0 || size != expected) return 0;
    for (unsigned i = 1; i < size; ++i) *table[i] = nullptr;
  }
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}
