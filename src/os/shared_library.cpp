#include "os/shared_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "base/error.h"

namespace caravan {

// Global, since Open MPI's own plug-ins expect to see its symbols.
SharedLibrary::SharedLibrary(const std::string& name)
    : handle_(::dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
  if (handle_ == nullptr) fail("{}", ::dlerror());
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) fail("{}", ::dlerror());
  return address;
}

std::string program_folder() {
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(::readlink("/proc/self/exe", path.data(), path.size()), 0));
  return path.substr(0, path.rfind('/'));
}

}  // namespace caravan
