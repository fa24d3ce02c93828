#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace caravan {

/// Turns `<parameter=KEY>VALUE</parameter>` … `</function>` into a JSON object as it arrives.
class XmlArguments {
 public:
  explicit XmlArguments(std::vector<std::string> text_parameters)
      : text_parameters_(std::move(text_parameters)) {}

  /// Appends to `json`, and returns how much of `text` it used. Offer the rest again, with more.
  size_t feed(std::string_view text, std::string& json);
  bool ended() const { return place_ == Place::ended; }

 private:
  enum class Place { between, value_start, value, ended };

  size_t read_between(std::string_view text, std::string& json);
  size_t read_value(std::string_view text, std::string& json);

  std::vector<std::string> text_parameters_;
  Place place_ = Place::between;
  bool first_ = true;
  bool is_text_ = false;
  std::string value_;  ///< Any but a text is held until it is whole.
};

}  // namespace caravan
