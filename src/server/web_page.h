#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace caravan {

class HttpCall;

/// A fixed answer to GET, for anyone: it needs no key, and no loaded model.
struct StaticFile {
  std::string path;  ///< As in "/" or "/main.js".
  std::string content_type;
  std::string_view content;  ///< It must outlive the Server.
};

/// The files of web/, which are built into the program.
std::vector<StaticFile> web_page_files();

/// With headers that let a page load from and talk to this server alone.
void answer_with_file(HttpCall& call, const StaticFile& file);

}  // namespace caravan
