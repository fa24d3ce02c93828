#include "base/byte_source.h"

#include <gmock/gmock.h>

#include <limits>

#include "support/expect_error.h"

namespace caravan {
namespace {

TEST(ByteSource, ReadsEveryRangeInsideAndNoneOutside) {
  const std::string content = "abcde";
  const auto source = memory_source("m", content);
  for (size_t offset = 0; offset < 8; ++offset) {
    for (size_t length = 0; length < 8; ++length) {
      std::string out(length, '?');
      const auto read = [&] { source->read(offset, std::as_writable_bytes(std::span(out))); };
      if (offset + length > content.size()) {
        EXPECT_TRUE(fails_with(read, {"m is incomplete", "5 bytes"}));
      } else {
        read();
        EXPECT_EQ(out, content.substr(offset, length));
      }
    }
  }
}

TEST(ByteSource, GathersPiecesThatLieApart) {
  const auto source = memory_source("m", "abcdefghi");
  std::string out(6, '?');
  source->read_strided(1, 3, 2, std::as_writable_bytes(std::span(out)));
  EXPECT_EQ(out, "bcefhi");
  EXPECT_TRUE(
      fails_with([&] { source->read_strided(2, 3, 2, std::as_writable_bytes(std::span(out))); },
                 {"m is incomplete"}));
}

TEST(ByteSource, ARangeCannotWrapAround) {
  const auto source = memory_source("m", "abcde");
  EXPECT_TRUE(
      fails_with([&] { source->require(std::numeric_limits<uint64_t>::max(), 2); }, {"too large"}));
}

TEST(ByteSource, WholeReadsHaveALimit) {
  const auto source = memory_source("m", "\xEF\xBB\xBFhi");
  EXPECT_EQ(source->read_all(Bytes{5}), "\xEF\xBB\xBFhi");
  EXPECT_EQ(source->read_text(Bytes{5}), "hi");
  EXPECT_TRUE(fails_with([&] { source->read_all(Bytes{4}); }, {"5 bytes", "4 bytes"}));
}

TEST(Folder, FindsFilesOrNamesTheMissingOne) {
  const auto folder = memory_folder("model", {{"b", "2"}, {"a", "1"}});
  EXPECT_THAT(folder->list(), testing::ElementsAre("a", "b"));
  EXPECT_EQ(folder->open("b")->name(), "model/b");
  EXPECT_EQ(folder->find("c"), nullptr);
  EXPECT_TRUE(fails_with([&] { folder->open("c"); }, {"c is missing from model"}));
}

}  // namespace
}  // namespace caravan
