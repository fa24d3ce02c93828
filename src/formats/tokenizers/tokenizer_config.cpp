#include "formats/tokenizers/tokenizer_config.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <initializer_list>
#include <set>

#include "base/json.h"
#include "formats/tokenizers/json_pipeline.h"
#include "formats/tokenizers/size_limits.h"

namespace caravan {
namespace {

void with_config_file(const Folder& folder, std::string_view name,
                      FunctionRef<void(const Settings&)> read) {
  const std::shared_ptr<const ByteSource> file = folder.find(name);
  if (!file) return;
  const Json document = read_json(*file, max_tokenizer_settings_size);
  read({document, file->name()});
}

std::optional<bool> read_optional_flag(const Settings& settings, std::string_view key) {
  return settings.has(key) ? std::optional(settings.flag(key, false)) : std::nullopt;
}

// A special token is named by its content, or by an object that also has flags.
AddedToken read_named_token(const Json& value, const Settings& parent, std::string_view key) {
  if (value.is_string()) return {.content = value.get<std::string>()};
  if (!value.is_object()) parent.reject(key, "a token's text, or an object with its content");
  return read_listed_token({value, parent.source(), fmt::format("{}.", key)}, true).token;
}

void read_named_tokens(const Settings& settings, TokenizerConfig& config) {
  for (const std::string_view key : {"bos_token", "eos_token", "unk_token", "pad_token",
                                     "sep_token", "cls_token", "mask_token"}) {
    if (!settings.json().contains(key)) continue;
    const AddedToken token =
        settings.has(key) ? read_named_token(*settings.find(key), settings, key) : AddedToken{};
    if (key == "bos_token") config.bos = token.content;
    if (key == "eos_token") config.eos = token.content;
    config.named.push_back(token);
  }
  for (const std::string_view key : {"additional_special_tokens", "extra_special_tokens"}) {
    if (!settings.has(key)) continue;
    for (const Json& value : *settings.find(key)) {
      config.named.push_back(read_named_token(value, settings, key));
    }
  }
}

void read_numbered_tokens(const Settings& settings, TokenizerConfig& config) {
  const Settings table = settings.nested("added_tokens_decoder");
  for (const auto& entry : table.json().items()) {
    const std::string& id = entry.key();
    if (!entry.value().is_object()) table.reject(id, "an object");
    ListedToken listed =
        read_listed_token({entry.value(), settings.source(), "added_tokens_decoder." + id + "."});
    const auto parsed = std::from_chars(id.data(), id.data() + id.size(), listed.token.id);
    if (parsed.ec != std::errc() || parsed.ptr != id.data() + id.size()) {
      settings.reject("added_tokens_decoder", "an object whose keys are token ids");
    }
    config.numbered.push_back(std::move(listed));
  }
}

void read_bare_numbered_tokens(const Settings& ids, TokenizerConfig& config) {
  std::set<std::string_view> special;
  for (const AddedToken& token : config.named) special.insert(token.content);
  for (const auto& entry : ids.json().items()) {
    if (!entry.value().is_number_unsigned() || entry.value() >= max_token_count) {
      ids.reject(entry.key(), "a token id");
    }
    config.numbered.push_back(
        {{entry.value().get<TokenId>(), entry.key()}, special.contains(entry.key())});
  }
  config.numbered_lack_flags = true;
}

// One template, a list of named ones, or an object of them by name.
void read_config_templates(const Settings& settings, TokenizerConfig& config) {
  const Json* value = settings.find("chat_template");
  if (value != nullptr && value->is_array()) {
    for_each_listed(settings, "chat_template", [&](const Settings& named) {
      if (named.text("name") == "default") config.chat_template = named.text("template");
      if (named.text("name") == "tool_use") config.tool_chat_template = named.text("template");
    });
  } else if (value != nullptr && value->is_object()) {
    config.chat_template = settings.nested("chat_template").text("default", "");
    config.tool_chat_template = settings.nested("chat_template").text("tool_use", "");
  } else {
    config.chat_template = settings.text("chat_template", "");
  }
}

void read_template_files(const Folder& folder, TokenizerConfig& config) {
  if (const auto file = folder.find("chat_template.jinja")) {
    config.chat_template = file->read_text(max_tokenizer_settings_size);
    config.tool_chat_template.clear();
  } else if (config.chat_template.empty()) {
    with_config_file(folder, "chat_template.json",
                     [&](const Settings& settings) { read_config_templates(settings, config); });
  }
  if (const auto file = folder.find("additional_chat_templates/tool_use.jinja")) {
    config.tool_chat_template = file->read_text(max_tokenizer_settings_size);
  }
}

void add_config_tokens(const TokenizerConfig& config, TokenizerDefinition& definition) {
  std::set<TokenId> added;
  for (const AddedToken& token : definition.added) {
    if (token.stage != AddedToken::Stage::already_normalized) added.insert(token.id);
  }
  for (const ListedToken& listed : config.numbered) {
    const bool is_new = added.insert(listed.token.id).second;
    if (is_new || !config.numbered_lack_flags) definition.add_token(listed.token, listed.special);
  }
  for (AddedToken token : config.named) {
    const std::optional<TokenId> id = definition.tokens.find(token.content);
    // Transformers gives any that it does not find a new id. For a padding token that would only
    // make the tokenizer too large for its model.
    const bool needed = token.content == config.bos || token.content == config.eos;
    if (token.content.empty() || (!id && !needed)) continue;
    token.id = id.value_or(definition.tokens.size());
    if (added.insert(token.id).second) definition.add_token(token, true);
  }
}

// A config that is silent means the default of its class, which is one of `usual`.
std::optional<TokenId> choose_named_token(const std::optional<std::string>& named,
                                          std::optional<TokenId> from_vocabulary,
                                          std::initializer_list<std::string_view> usual,
                                          const TokenTable& tokens) {
  if (named) return tokens.find(*named);
  if (from_vocabulary) return from_vocabulary;
  for (const std::string_view spelling : usual) {
    const std::optional<TokenId> token = tokens.find(spelling);
    if (token && tokens.type(*token) == TokenType::control) return token;
  }
  return std::nullopt;
}

}  // namespace

ListedToken read_listed_token(const Settings& entry, bool special_by_default) {
  const bool special = entry.flag("special", special_by_default);
  const bool normalized = entry.flag("normalized", !special);
  return {{.content = entry.text("content"),
           .stage = normalized ? AddedToken::Stage::normalized : AddedToken::Stage::raw,
           .strip_left = entry.flag("lstrip", false),
           .strip_right = entry.flag("rstrip", false),
           .single_word = entry.flag("single_word", false)},
          special};
}

TokenizerConfig read_tokenizer_config(const Folder& folder) {
  TokenizerConfig config;
  with_config_file(folder, "tokenizer_config.json", [&](const Settings& settings) {
    config.tokenizer_class = settings.text("tokenizer_class", "");
    if (config.tokenizer_class.ends_with("Fast")) {
      config.tokenizer_class.resize(config.tokenizer_class.size() - 4);
    }
    config.add_bos = read_optional_flag(settings, "add_bos_token");
    config.add_eos = read_optional_flag(settings, "add_eos_token");
    config.add_prefix_space = read_optional_flag(settings, "add_prefix_space");
    config.legacy = settings.flag("legacy", true);
    read_numbered_tokens(settings, config);
    read_named_tokens(settings, config);
    read_config_templates(settings, config);
  });
  // These two files are older than `added_tokens_decoder`, which replaces them.
  if (config.numbered.empty()) {
    with_config_file(folder, "special_tokens_map.json",
                     [&](const Settings& settings) { read_named_tokens(settings, config); });
    with_config_file(folder, "added_tokens.json",
                     [&](const Settings& ids) { read_bare_numbered_tokens(ids, config); });
  }
  read_template_files(folder, config);
  return config;
}

void apply_tokenizer_config(const TokenizerConfig& config, TokenizerDefinition& definition) {
  add_config_tokens(config, definition);
  TokenizerSettings& settings = definition.settings;
  settings.bos = choose_named_token(
      config.bos, settings.bos,
      {"<s>", "<bos>", "<|begin_of_text|>", "<|startoftext|>", "<|endoftext|>"}, definition.tokens);
  settings.eos =
      choose_named_token(config.eos, settings.eos,
                         {"</s>", "<eos>", "<|end_of_text|>", "<|endoftext|>"}, definition.tokens);
  settings.add_bos = config.add_bos.value_or(settings.add_bos);
  settings.add_eos = config.add_eos.value_or(settings.add_eos);
  settings.chat_template = config.chat_template;
  settings.tool_chat_template = config.tool_chat_template;
}

}  // namespace caravan
