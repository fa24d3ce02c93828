#include "formats/file_kind.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/error.h"
#include "base/utf8.h"

namespace caravan {
namespace {

using namespace std::string_view_literals;

constexpr size_t file_start_bytes = 1024;

struct FileSignature {
  std::string_view start;
  std::string_view seems;
  std::string_view cure;
};

constexpr std::string_view direct_link_cure =
    "Download it again, from the file's direct link (\"resolve\", not \"blob\") or with "
    "`caravan pull`.";
constexpr std::string_view ggml_cure = "Download the model as GGUF, which replaced that format.";
constexpr std::string_view unpack_cure = "Unpack it first.";

// Compared in lower case, after any white space.
constexpr FileSignature failed_downloads[] = {
    {"<!doctype html", "an HTML page", direct_link_cure},
    {"<html", "an HTML page", direct_link_cure},
    {"<head", "an HTML page", direct_link_cure},
    {"<body", "an HTML page", direct_link_cure},
    {"<?xml", "an XML page, such as a server's error", direct_link_cure},
    {"{\"error\":", "a server's error message", direct_link_cure},
    {"entry not found", "a server's error message", direct_link_cure},
    {"invalid username or password", "a server's error message", direct_link_cure},
    {"access to model ", "a server's refusal of a gated model",
     "Accept the model's terms, set HF_TOKEN and download it again."},
    {"version https://git-lfs", "a Git LFS pointer",
     "Download it again, with `git lfs pull` or `caravan pull`."},
};

constexpr FileSignature foreign_formats[] = {
    {"\x80\x02", "a PyTorch pickle", pickle_cure},
    {"\x80\x03", "a Python pickle", pickle_cure},
    {"\x80\x04", "a Python pickle", pickle_cure},
    {"\x80\x05", "a Python pickle", pickle_cure},
    {"PK\x03\x04", "a zip archive", unpack_cure},
    {"\x1F\x8B", "a gzip archive", unpack_cure},
    {"\x28\xB5\x2F\xFD", "a Zstandard archive", unpack_cure},
    {"\xFD\x37zXZ", "an xz archive", unpack_cure},
    {"7z\xBC\xAF", "a 7-Zip archive", unpack_cure},
    {"BZh", "a bzip2 archive", unpack_cure},
    {"lmgg", "an old GGML file", ggml_cure},
    {"fmgg", "an old GGML file (GGMF)", ggml_cure},
    {"tjgg", "an old GGML file (GGJT)", ggml_cure},
    {"algg", "an old GGML adapter", ggml_cure},
    {"GGUF", "a GGUF file", "Give its own path as the model."},
    {"\x89HDF", "a Keras file (HDF5)", "Download the model as safetensors or GGUF."},
    {"\x93NUMPY", "a NumPy array", "Give the path of a model."},
    {"MZqFpD", "a llamafile", "Take the GGUF file out of it with `unzip`."},
    {"\x7F\x45LF", "a program", "Give the path of a model."},
    {"\0\0\0\0\0\0\0\0"sv, "an incomplete download that starts with zeros",
     "Download or copy it again."},
};

std::string_view skip_white_space(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

[[noreturn]] void refuse_as(const ByteSource& file, std::string_view seems,
                            std::string_view expected, std::string_view cure) {
  fail("{} seems to be {}, not {}. {}", file.name(), seems, expected, cure);
}

void refuse_failed_download(const ByteSource& file, std::string_view expected) {
  if (file.size() == 0)
    fail("{} is incomplete: it is empty. Download or copy it again.", file.name());
  const std::string text = ascii_lower(decode_text(file_start(file)));
  for (const FileSignature& kind : failed_downloads) {
    if (skip_white_space(text).starts_with(kind.start)) {
      refuse_as(file, kind.seems, expected, kind.cure);
    }
  }
}

class ScreenedFolder final : public Folder {
 public:
  explicit ScreenedFolder(std::shared_ptr<const Folder> folder) : folder_(std::move(folder)) {}

  const std::string& name() const override { return folder_->name(); }
  std::vector<std::string> list() const override { return folder_->list(); }

  std::shared_ptr<const ByteSource> find(std::string_view file) const override {
    auto source = folder_->find(file);
    const bool may_be_empty = file.ends_with(".txt") || file.ends_with(".jinja");
    if (source && (source->size() > 0 || !may_be_empty)) {
      refuse_failed_download(*source, "the file itself");
    }
    return source;
  }

 private:
  std::shared_ptr<const Folder> folder_;
};

}  // namespace

std::string file_start(const ByteSource& file) {
  std::string start(std::min<uint64_t>(file.size(), file_start_bytes), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  return start;
}

bool starts_json_object(const std::string& start) {
  return skip_white_space(decode_text(start)).starts_with('{');
}

void refuse_file(const ByteSource& file, std::string_view expected) {
  refuse_failed_download(file, expected);
  const std::string start = file_start(file);
  // torch.save writes a zip archive whose first member has this name.
  if (start.starts_with("PK") && start.find("data.pkl") != std::string::npos) {
    refuse_as(file, "a PyTorch checkpoint (a pickle in a zip archive)", expected, pickle_cure);
  }
  for (const FileSignature& kind : foreign_formats) {
    if (start.starts_with(kind.start)) refuse_as(file, kind.seems, expected, kind.cure);
  }
  // No format can be told by less than safetensors' length field and opening brace.
  if (start.size() <= sizeof(uint64_t)) {
    fail("{} is incomplete: it has only {} bytes. Download or copy it again.", file.name(),
         start.size());
  }
  fail("{} is not {}: it starts with \"{}\". Check the path, or download it again.", file.name(),
       expected, printable(start, 24));
}

std::shared_ptr<const Folder> screen_downloads(std::shared_ptr<const Folder> folder) {
  return std::make_shared<ScreenedFolder>(std::move(folder));
}

}  // namespace caravan
