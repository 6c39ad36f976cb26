#include "runtime/devices/cuda_module.h"

#include <dlfcn.h>

#include <cstdlib>

#include "runtime/core/error.h"

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFolderVariable = "TROUPE_CUDA_LIBS";
/// Enough for `site-packages`, which holds `nvidia/cudnn/lib/libcudnn.so.9`.
constexpr int kMaxSearchDepth = 3;

void* open_library(const fs::path& file) { return dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL); }

/// The file `name` under `folder`, or else the bare name, which the loader looks up on its path.
fs::path locate(const std::string& name, const fs::path& folder) {
  if (folder.empty()) return name;
  if (!fs::is_directory(folder)) {
    throw InputError("{} names {}, which is not a folder", kFolderVariable, folder.string());
  }
  fs::recursive_directory_iterator walk(folder,
                                        fs::directory_options::skip_permission_denied |
                                            fs::directory_options::follow_directory_symlink);
  for (const fs::directory_entry& entry : walk) {
    if (entry.path().filename() == name) return entry.path();
    if (walk.depth() == kMaxSearchDepth) walk.disable_recursion_pending();
  }
  return name;
}

}  // namespace

CudaSearch CudaSearch::standard() {
  CudaSearch search{.driver = "libcuda.so.1"};
#ifdef TROUPE_CUDA_MODULE
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&CudaSearch::standard), &own);
  const fs::path prefix = fs::weakly_canonical(own.dli_fname).parent_path().parent_path();
  search.module = prefix / "lib" / TROUPE_CUDA_MODULE;
  search.libraries = {TROUPE_CUBLASLT_LIBRARY, TROUPE_CUDNN_LIBRARY};
#endif
  if (const char* folder = std::getenv(kFolderVariable)) search.library_folder = folder;
  return search;
}

CudaModule CudaModule::load(const CudaSearch& search) {
  if (search.module.empty()) throw InputError("this build of Troupe has no CUDA back end");
  if (open_library(search.driver) == nullptr) {
    throw InputError("no NVIDIA driver was found ({} cannot be loaded)", search.driver);
  }
  // The module then finds these already loaded, and cuDNN finds its other parts beside itself.
  for (const std::string& library : search.libraries) {
    if (open_library(locate(library, search.library_folder)) != nullptr) continue;
    throw InputError("NVIDIA's {} cannot be loaded ({}); set {} to a folder that holds it", library,
                     dlerror(), kFolderVariable);
  }
  void* module = open_library(search.module);
  void* entry = module != nullptr ? dlsym(module, kCudaEntrySymbol) : nullptr;
  if (entry == nullptr) throw InputError("the CUDA module cannot be loaded ({})", dlerror());
  const CudaModule loaded(static_cast<const CudaEntry*>(entry));
  if (loaded.gpus().empty()) throw InputError("the NVIDIA driver shows no GPU");
  return loaded;
}

}  // namespace troupe
