#include "base/json.h"

#include <nlohmann/json.hpp>

#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/json_members.h"
#include "base/utf8.h"

namespace caravan {
namespace {

// With a byte-order mark it would have been converted already.
bool starts_as_utf16(std::string_view text) {
  using namespace std::string_view_literals;
  return text.starts_with("{\0"sv) || text.starts_with("\0{"sv);
}

// The library's own builder searches an ordered object for each new key, which is quadratic.
class JsonBuilder : public nlohmann::json_sax<Json> {
 public:
  JsonBuilder(std::string_view source, std::string_view text) : source_(source), text_(text) {}

  Json take() { return std::move(open_.front().values.front()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(size_t /*size*/) override { return descend(); }
  bool start_array(size_t /*size*/) override { return descend(); }

  bool key(string_t& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() override { return add(ascend().values); }

  bool end_object() override {
    Container members = ascend();
    Json::object_t object;
    object.reserve(members.keys.size());
    std::unordered_map<std::string_view, Json*> seen;
    for (size_t i = 0; i < members.keys.size(); ++i) {
      Json*& slot = seen[members.keys[i]];
      if (slot == nullptr) slot = &object.emplace_back(members.keys[i], nullptr).second;
      *slot = std::move(members.values[i]);
    }
    return add(std::move(object));
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const Json::exception& error) override {
    if (starts_as_utf16(text_)) fail("{} looks like UTF-16. Save it as UTF-8.", source_);
    if (position > text_.size()) {
      fail("{} is incomplete: its JSON stops short. Download or save it again.", source_);
    }
    const std::string_view message = error.what();
    fail("{} is not valid JSON: {}. Correct it or download it again.", source_,
         printable(message.substr(message.find("] ") + 2), 200));
  }

 protected:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  virtual bool add(Json value) {
    open_.back().values.push_back(std::move(value));
    return true;
  }

  std::string_view source_;
  /// From the outermost, which holds the root as its one value.
  std::vector<Container> open_{1};

 private:
  bool descend() {
    if (open_.size() > max_json_depth) {
      fail("{} nests JSON more than {} levels deep. Flatten it.", source_, max_json_depth);
    }
    open_.emplace_back();
    return true;
  }

  Container ascend() {
    Container finished = std::move(open_.back());
    open_.pop_back();
    return finished;
  }

  std::string_view text_;
};

// Hands over the members of one object instead of adding them to it.
class MemberStreamer final : public JsonBuilder {
 public:
  MemberStreamer(std::string_view source, std::string_view text, std::string_view key,
                 JsonMemberVisitor visit)
      : JsonBuilder(source, text), key_(key), visit_(visit) {}

  bool key(string_t& name) override {
    if (is_in_streamed_object()) held_before_member_ = held_;
    return JsonBuilder::key(name);
  }

 private:
  bool is_in_streamed_object() const {
    if (key_.empty()) return open_.size() == 2;
    return open_.size() == 3 && !open_[1].keys.empty() && open_[1].keys.back() == key_;
  }

  bool add(Json value) override {
    std::vector<std::string>& names = open_.back().keys;  // Empty in a list.
    if (is_in_streamed_object() && !names.empty()) {
      visit_(names.back(), value);
      names.clear();
      held_ = held_before_member_;
      return true;
    }
    if (++held_ > max_held_json_values) {
      fail("{} has an entry of more than {} values, which is the limit. Download it again.",
           source_, max_held_json_values);
    }
    return JsonBuilder::add(std::move(value));
  }

  std::string_view key_;
  JsonMemberVisitor visit_;
  size_t held_ = 0;
  size_t held_before_member_ = 0;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  JsonBuilder builder(source, text);
  Json::sax_parse(text, &builder);
  return builder.take();
}

void for_each_json_member(std::string_view text, std::string_view source, std::string_view key,
                          JsonMemberVisitor visit) {
  MemberStreamer streamer(source, text, key, visit);
  Json::sax_parse(text, static_cast<JsonBuilder*>(&streamer));
}

Json read_json(const ByteSource& file, Bytes limit) {
  return parse_json(file.read_text(limit), file.name());
}

std::string to_json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace caravan
