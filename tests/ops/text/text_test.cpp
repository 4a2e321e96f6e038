#include <isonnx/inference.hpp>

#include "tests/support/support.hpp"

namespace isonnx::test {
namespace {

Tensor words(const std::vector<std::string>& texts) { return Tensor::strings(texts, {std::ssize(texts)}); }

TEST(StringConcat, Broadcasts) {
  EXPECT_THAT(run_op("StringConcat", {words({"a", ""}).reshaped({2, 1}), words({"x", "yé"})}),
              Is(words({"ax", "ayé", "x", "yé"}).reshaped({2, 2})));
}

TEST(StringSplit, KeepsEmptyPiecesBetweenDelimiters) {
  EXPECT_THAT(run_node("StringSplit", {words({"a----b", "c"})}, {{"delimiter", "--"}}, 2),
              ElementsAre(Is(words({"a", "", "b", "c", "", ""}).reshaped({2, 3})), Is(ints({3, 1}))));
}

TEST(StringSplit, TakesARunOfWhitespaceAsOneDelimiter) {
  EXPECT_THAT(run_node("StringSplit", {words({" a \t b c ", "  "})}, {{"maxsplit", 1}}, 2),
              ElementsAre(Is(words({"a", "b c", "", ""}).reshaped({2, 2})), Is(ints({2, 0}))));
}

TEST(StringNormalizer, DropsStopwordsAndChangesCaseBeyondAscii) {
  EXPECT_THAT(run_op("StringNormalizer", {words({"Été", "Čaj", "мир", "λόγος", "中文😀"})},
                     {{"stopwords", {"éTÉ"}}, {"case_change_action", "UPPER"}}),
              Is(words({"ČAJ", "МИР", "ΛΌΓΟΣ", "中文😀"})));
}

TEST(StringNormalizer, GivesOneEmptyStringWhenAllAreDropped) {
  EXPECT_THAT(run_op("StringNormalizer", {words({"a", "a"}).reshaped({1, 2})}, {{"stopwords", {"a"}}}),
              Is(words({""}).reshaped({1, 1})));
}

TEST(StringNormalizer, StopsAtADeadline) {
  const std::string word(100, 'a');
  const Tensor words = Tensor::view(std::vector<std::string_view>(100'000, word), {100'000}).clone();
  EXPECT_TRUE(stops_at_deadline("StringNormalizer", {words}, {{"case_change_action", "UPPER"}}));
}

TEST(StringNormalizer, RejectsMalformedUtf8) {
  for (const char* text : {"\x80", "\xc3", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"})
    EXPECT_THAT(error_of([&] { run_op("StringNormalizer", {words({text})}, {{"case_change_action", "LOWER"}}); }),
                HasSubstr("not valid UTF-8"));
}

Attributes vectorizer(const char* mode, int64_t skips) {
  return {{"mode", mode},
          {"min_gram_length", 1},
          {"max_gram_length", 2},
          {"max_skip_count", skips},
          {"pool_strings", {"a", "a", "b"}},
          {"ngram_counts", {0, 1}},
          {"ngram_indexes", {0, 1}},
          {"weights", {0.5, 4.0}}};
}

TEST(Tokenizer, TakesTheLongestOfTheFirstMatchesAndPadsTheRows) {
  const auto tokens = [](const Tensor& texts, Attributes attributes) {
    for (const Attribute& usual : Attributes{{"mark", 0}, {"pad_value", "#"}, {"mincharnum", 1}})
      if (std::ranges::count(attributes, usual.name, &Attribute::name) == 0) attributes.push_back(usual);
    return run_op("com.microsoft.Tokenizer", {texts}, attributes);
  };
  EXPECT_THAT(tokens(words({"é abcd ab", "bc"}), {{"tokenexp", "bc|a|abcd"}}),
              Is(words({"abcd", "a", "bc", "#"}).reshaped({2, 2})));
  EXPECT_THAT(tokens(words({"añ, b  cd"}), {{"separators", {" ", ","}}, {"mincharnum", 2}}),
              Is(words({"añ", "cd"}).reshaped({1, 2})));
  EXPECT_THAT(tokens(words({"€\n", ""}), {{"tokenexp", "."}, {"mark", 1}}),
              Is(words({"\x02", "€", "\n", "\x03", "\x02", "\x03", "#", "#"}).reshaped({2, 4})));
  EXPECT_THAT(tokens(words({"  "}), {{"tokenexp", "a*"}}), Is(words({}).reshaped({1, 0})));
}

TEST(TfIdfVectorizer, CountsSkipGramsButEachWordOnce) {
  const Tensor text = words({"a", "a", "b", "c"});
  EXPECT_THAT(run_op("TfIdfVectorizer", {text}, vectorizer("TF", 0)), Is(floats({2, 1})));
  EXPECT_THAT(run_op("TfIdfVectorizer", {text}, vectorizer("TFIDF", INT64_MAX)), Is(floats({1, 8})));
  EXPECT_THAT(run_op("TfIdfVectorizer", {text.reshaped({2, 2})}, vectorizer("IDF", 1)),
              Is(floats({0.5, 0, 0, 0}, {2, 2})));
}

TEST(TfIdfVectorizer, RejectsCountsBeyondThePool) {
  Attributes attributes = vectorizer("TF", 0);
  attributes[5] = {"ngram_counts", {0, 5}};
  EXPECT_THAT(error_of([&] { run_op("TfIdfVectorizer", {words({"a"})}, attributes); }), HasSubstr("ngram_counts"));
}

TEST(TfIdfVectorizer, StopsInsideARowOfLongGrams) {
  constexpr int64_t length = 20'000;
  const Attributes attributes = {{"mode", "TF"},
                                 {"min_gram_length", 1},
                                 {"max_gram_length", length},
                                 {"max_skip_count", 0},
                                 {"pool_int64s", Attribute::Ints(length)},
                                 {"ngram_counts", Attribute::Ints(length)},
                                 {"ngram_indexes", Attribute::Ints{0}}};
  EXPECT_TRUE(stops_at_deadline("TfIdfVectorizer", {Tensor::zeros(DataType::int64, {10 * length})}, attributes));
}

TEST(RegexFullMatch, LeavesALongMatchOfConstantsToARun) {
  GraphBuilder g;
  g.output(g.op("RegexFullMatch", {g.constant(words({std::string(100'000, 'a')}))}, {{"pattern", "(.*){1000}"}}));
  const Model model = g.model();
  EXPECT_FALSE(make_analysis(model)->facts(*model.graph->outputs()[0]).constant);
}

TEST(StringSplit, FindsALongDelimiterAmongNearMisses) {
  const std::string delimiter = std::string(1 << 20, 'a') + "b";
  const std::string before(1 << 22, 'a');
  GraphBuilder g;
  g.output(
      g.node("StringSplit", {g.input(ValueType::tensor(DataType::string))}, {{"delimiter", delimiter}}, 2).output());
  EXPECT_TRUE(Session(g.model()).run({{"x0", words({before + delimiter + "c"})}})[0] ==
              words({before, "c"}).reshaped({1, 2}));
}

TEST(RegexFullMatch, MatchesWholeStringsOnly) {
  EXPECT_THAT(run_op("RegexFullMatch", {words({"ab", "abc", ""})}, {{"pattern", "a.|"}}),
              Is(Tensor::of<bool>({true, false, true})));
}

bool matches(const std::string& pattern, const std::string& text) {
  return run_op("RegexFullMatch", {words({text})}, {{"pattern", pattern}}).values<bool>()[0];
}

TEST(Regex, FollowsTheSyntaxOfRe2) {
  const struct {
    const char* pattern;
    const char* match;
    const char* mismatch;
  } cases[] = {
      {"(ab|c)+d?", "abcab", "abb"},
      {"a{2,3}b{2,}c{0}", "aabbbb", "aaaabb"},
      {"(?:a*?)*b", "aab", "aa"},
      {"a{,2}", "a{,2}", "aa"},
      {"[]a-c-]+", "]b-", "d"},
      {"[^\\d\\s]", "é", "7"},
      {"[[:upper:][:^ascii:]]\\W", "é!", "a!"},
      {".", "😀", "\n"},
      {"\\p{Greek}+", "αβ", "ab"},
      {"(?s).", "\n", "ab"},
      {"(?i:é[^k])b", "ÉXb", "ÉKb"},
      {"(a(?i)b)c", "aBc", "aBC"},
      {"(?P<x>\\x41\\x{3b1}\\101\\t\\.)", "AαA\t.", "AαA\tx"},
      {"\\Q(a*\\E+", "(a**", "(aa"},
      {"(?m)^a$\\s^b\\z", "a\nb", "a b"},
      {"a\\b.\\B.", "a  ", "a b"},
  };
  for (const auto& each : cases) {
    EXPECT_TRUE(matches(each.pattern, each.match)) << each.pattern;
    EXPECT_FALSE(matches(each.pattern, each.mismatch)) << each.pattern;
  }
}

TEST(Regex, TakesLinearTimeWhereBacktrackingWouldNot) { EXPECT_FALSE(matches("(a|a*)*b", std::string(100'000, 'a'))); }

TEST(Regex, SaysWhatIsWrongWithAPattern) {
  const std::pair<std::string, const char*> cases[] = {
      {"(a", "missing )"}, {"[a", "missing ]"},           {"a**", "repetition"}, {"a{1001}", "repetition"},
      {"[b-a]", "b-a"},    {"(a)\\1", "escape sequence"}, {"(?=a)", "(?="},      {"(a{1000}){1000}", "repetition"}};
  for (const auto& each : cases) EXPECT_THAT(error_of([&] { matches(each.first, "a"); }), HasSubstr(each.second));
}

}  // namespace
}  // namespace isonnx::test
