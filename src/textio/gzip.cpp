#include "textio/gzip.h"

#include <dlfcn.h>

#include "base/errors.h"
#include "base/text.h"

namespace joulemark::detail {
namespace {

struct Zlib {
  void* library = dlopen("libz.so.1", RTLD_NOW | RTLD_LOCAL);

  template <class Function>
  Function* find(const char* name) const {
    void* address = library != nullptr ? dlsym(library, name) : nullptr;
    if (address == nullptr) {
      throw Error("the file is compressed, and this system has no zlib", "Unpack it with gunzip");
    }
    return reinterpret_cast<Function*>(address);
  }

  void* (*open)(const char*, const char*) = find<void*(const char*, const char*)>("gzopen");
  int (*read)(void*, void*, unsigned) = find<int(void*, void*, unsigned)>("gzread");
  const char* (*error)(void*, int*) = find<const char*(void*, int*)>("gzerror");
  int (*close)(void*) = find<int(void*)>("gzclose");
};

const Zlib& zlib() {
  static const Zlib loaded;
  return loaded;
}

}  // namespace

GzipStream::GzipStream(Path path)
    : path_(std::move(path)), stream_(zlib().open(path_.c_str(), "rbe"), zlib().close) {
  if (!stream_) {
    throw SystemError(errno, "cannot read " + in_quotes(path_.native()), "Check the path");
  }
}

std::size_t GzipStream::read(std::span<char> buffer) {
  const int count = zlib().read(stream_.get(), buffer.data(), static_cast<unsigned>(buffer.size()));
  if (count > 0) return count;
  int code = 0;
  zlib().error(stream_.get(), &code);
  if (code == 0) return 0;
  throw Error(text("{} is compressed, and is cut short or damaged", in_quotes(path_.native())),
              "Save what is left of it with `gzip -dc FILE > log`, and use that");
}

}  // namespace joulemark::detail
