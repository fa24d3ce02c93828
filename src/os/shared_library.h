#pragma once

#include <string>

namespace caravan {

/// A library that the program can do without, opened at run time. It is never closed, since such
/// libraries start threads and leave handlers behind.
class SharedLibrary {
 public:
  /// `name` is a path, or a file name for the system to look up. Both calls fail with the loader's
  /// own words, which are no whole message.
  explicit SharedLibrary(const std::string& name);

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  void* handle_;
};

/// Where the running program lies, with links resolved.
std::string program_folder();

}  // namespace caravan
