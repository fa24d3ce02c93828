#include "hub/listing.h"

#include <gtest/gtest.h>

#include <random>

#include "hub/digest.h"
#include "hub/http.h"
#include "support/expect_error.h"

namespace caravan {
namespace {

// By `git hash-object` and `sha256sum`, of "abc".
constexpr const char* abc_git_hash = "f2ba8f84ab5c1bce84a7b441cb1959cfc7093b7f";
constexpr const char* abc_sha256 =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

std::string page_with(std::string_view path, std::string_view size = "3",
                      std::string_view sha256 = abc_sha256) {
  return fmt::format(R"([{{"type": "directory", "path": "d"}}, {{"type": "file", "path": "{}",
                          "size": {}, "oid": "{}", "lfs": {{"oid": "{}"}}, "xetHash": "x"}}])",
                     path, size, abc_git_hash, sha256);
}

TEST(Listing, ReadsAPageAndSurvivesBeingSaved) {
  const Listing listing = parse_listing_page(page_with("d/a b.gguf"), "page");
  EXPECT_EQ(listing, (Listing{{"d/a b.gguf", {3}, abc_git_hash, abc_sha256, "x"}}));
  EXPECT_EQ(parse_saved_listing(format_saved_listing(listing), "saved"), listing);
}

TEST(Listing, RefusesPathsThatAreNotPlain) {
  for (const char* path : {"", "/a", "//a", "..", "../a", "a/../../b", "./a", "a/", "a\\u0000b"}) {
    EXPECT_TRUE(fails_with([&] { parse_listing_page(page_with(path), "page"); }, {"plain path"}))
        << path;
  }
}

TEST(Listing, RefusesImpossibleSizesAndHashes) {
  for (const char* size : {"-1", "1.5", "\"3\"", "null", "18446744073709551615"}) {
    EXPECT_TRUE(fails_with([&] { parse_listing_page(page_with("a", size), "page"); }, {"page"}))
        << size;
  }
  EXPECT_TRUE(fails_with([] { parse_listing_page(page_with("a", "3", "../a"), "p"); }, {"hash"}));
  EXPECT_TRUE(fails_with([] { parse_listing_page(page_with("a", "3", "****"), "p"); }, {"gated"}));
}

TEST(Listing, DamageGivesOnlyOurOwnError) {
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string page = page_with("a");
    page[random() % page.size()] = static_cast<char>(random());
    try {
      for (const RepositoryFile& file : parse_listing_page(page, "page")) {
        EXPECT_EQ(file.content_hash().find_first_not_of("0123456789abcdef"), std::string::npos);
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Listing, FindsTheNextPage) {
  EXPECT_EQ(next_page_query(R"(<https://a/b?c=1>; rel="prev", <https://a/b?c=3>; rel="next")"),
            "?c=3");
  EXPECT_EQ(next_page_query(R"(<https://a/b?c=1>; rel="prev")"), "");
  EXPECT_EQ(next_page_query(R"(rel="next")"), "");
}

TEST(ContentCheck, AcceptsOnlyTheListedContent) {
  for (const char* sha256 : {"", abc_sha256}) {
    for (const std::string content : {"abc", "abd", "ab", "abcd"}) {
      ContentCheck check({"a", {3}, abc_git_hash, sha256});
      check.add(*memory_source("a", content), [](std::string_view, Bytes, Bytes) {});
      EXPECT_EQ(check.finish(), content == "abc") << content;
    }
  }
}

}  // namespace
}  // namespace caravan
