// Times samplers and grammars on a real vocabulary:
//
//   bench_sampling TOKENIZER_FOLDER
//
// Each answer starts with a new Sampler, and so with nothing remembered of its grammar. The logits
// are seeded noise, but for a lead that makes the sampler write a given text.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "formats/tokenizers/read_tokenizer.h"
#include "os/files.h"
#include "os/stopwatch.h"
#include "sample/sampler.h"
#include "sample/setting_table.h"

namespace caravan {
namespace {

constexpr std::string_view timed_answer =
    R"({"name": "Ada Lovelace", "born": "1815-12-10", "age": 36, "summary": "An English )"
    R"(mathematician and writer, chiefly known for her work on the Analytical Engine. She was the )"
    R"(first to see that the machine had uses beyond calculation.", "works": [{"title": "Notes on )"
    R"(the Sketch", "year": 1843}, {"title": "Letters to Babbage", "year": 1844}]})";

std::string timed_schema(std::string_view text) {
  return fmt::format(
      R"({{"json_schema": {{"type": "object", "required": ["name", "works"], "properties": {{
        "name": {0}, "born": {{"type": "string", "format": "date"}},
        "age": {{"type": "integer", "minimum": 0, "maximum": 150}}, "summary": {0},
        "works": {{"type": "array", "items": {{"type": "object", "properties": {{
          "title": {0}, "year": {{"type": "integer"}}}}}}}}}}}}}})",
      text);
}

void time_settings(const char* label, const std::string& fields,
                   const std::shared_ptr<const TokenIndex>& index) {
  SamplerSettings settings;
  const Json request = parse_json(fields, label);
  Stopwatch watch;
  for (const auto& field : request.items()) set_sampler_field(settings, field.key(), field.value());
  const double setup_s = watch.lap();

  std::mt19937 random(1);
  std::normal_distribution<float> noise(0, 2);
  std::vector<float> row(index->size());
  for (float& logit : row) logit = noise(random);
  const std::vector<TokenId> answer =
      index->tokenizer().encode(timed_answer, {.add_special = false});
  std::array<double, 5> means{};
  for (double& mean : means) {
    Sampler sampler(settings, row.size(), {}, 4096, index);
    watch.lap();
    for (uint32_t position = 0; position < answer.size(); ++position) {
      row[answer[position]] += 25;
      sampler.sample(row, position);
      sampler.accept(answer[position]);
      row[answer[position]] -= 25;
    }
    mean = watch.lap() / answer.size();
  }
  std::ranges::sort(means);
  fmt::print("{:28} {:6.3f} ms a token, {:5.1f} ms to compile\n", label, 1e3 * means[2],
             1e3 * setup_s);
}

void time_all(const std::string& folder) {
  const Tokenizer tokenizer = read_tokenizer(*open_folder(folder));
  Stopwatch watch;
  const auto index = std::make_shared<TokenIndex>(tokenizer, tokenizer.settings().end_tokens);
  fmt::print("{} tokens, indexed in {:.0f} ms\n", index->size(), 1e3 * watch.lap());
  time_settings("defaults", "{}", index);
  time_settings("temperature alone", R"({"samplers": "t"})", index);
  time_settings("top-p without top-k", R"({"top_k": 0})", index);
  time_settings("penalties and DRY", R"({"repeat_penalty": 1.1, "dry_multiplier": 0.8})", index);
  time_settings("Mirostat 2", R"({"mirostat": 2})", index);
  time_settings("tail-free without top-k", R"({"top_k": 0, "tfs": 0.9})", index);
  time_settings("any JSON object", R"({"json_schema": {"type": "object"}})", index);
  time_settings("a schema", timed_schema(R"({"type": "string"})"), index);
  time_settings("the same, with maxLength", timed_schema(R"({"type": "string", "maxLength": 500})"),
                index);
}

}  // namespace
}  // namespace caravan

int main(int count, char** arguments) {
  try {
    if (count != 2) caravan::fail("give a folder with a tokenizer.");
    caravan::time_all(arguments[1]);
  } catch (const caravan::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
