#include "base/secrets.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace joulemark::detail::inline base_folder {
namespace {

constexpr std::string_view mask = "***";
constexpr std::string_view value_ends = " \t\n\"';&|";
constexpr std::size_t nowhere = std::string_view::npos;

std::string_view leading_name(std::string_view text) {
  const auto in_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return {text.begin(), std::ranges::find_if_not(text, in_name)};
}

/// By its words. The last one says what the value is: --hf-token is a secret, and --token-file
/// none.
bool suggests_secret(std::string_view given) {
  std::string name = lower(given);
  std::ranges::replace_if(
      name, [](char c) { return std::isalpha(static_cast<unsigned char>(c)) == 0; }, ' ');
  name = text(" {} ", trim(name));
  // In these, _ stands for the edge of a word.
  const auto any_of = [&](std::string_view list, auto test) {
    return std::ranges::any_of(split(list, ' '), [&](std::string part) {
      std::ranges::replace(part, '_', ' ');
      return test(part);
    });
  };
  const auto within = [&](const std::string& part) { return contains(name, part); };
  const auto at_end = [&](const std::string& part) { return name.ends_with(part + " "); };
  if (!any_of("tok key sec pass pw cred auth bearer cookie sig pat dsn hook", within)) return false;
  if (name.starts_with(" no ") ||
      any_of("_sort_key _metric_key _text_key _label_key _input_key _target_key _eos_token "
             "_bos_token _pad_token _unk_token _mask_token",
             at_end))
    return false;
  if (any_of("token key secret password passwd passphrase _pass dbpass pgpass _pwd _pw credential "
             "credentials _creds "
             "_auth authorization bearer cookie signature _sig _pat _dsn webhook webhook_url",
             at_end))
    return true;
  return any_of(
             "_token_ secret password api_key apikey access_key private_key hf_tokens api_tokens "
             "auth_tokens",
             within) &&
         !any_of(
             "_file _path _dir _id _ids _name _type _len _length _limit _count _budget _size "
             "_dropout _url _stdin",
             at_end);
}

bool is_token(std::string_view name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const std::size_t last_piece = name.size() - (name.find_last_of("-_.") + 1);
  return (last_piece >= 24 || (name.size() >= 60 && !contains(name, "."))) &&
         (starts("hf_") || starts("sk-") || starts("ghp_") || starts("github_pat_"));
}

bool is_option(std::string_view word) {
  return word.starts_with("--") || (word.starts_with('-') && leading_name(word).size() == 2);
}

/// Copies a text from its front, and leaves out the secrets.
class Masker {
 public:
  explicit Masker(std::string_view text) : rest_(text) {}

  std::string run() && {
    while (!rest_.empty()) {
      const std::string_view name = leading_name(rest_);
      if (is_token(name)) {
        hide(name.size());
        continue;
      }
      copy(std::max<std::size_t>(name.size(), 1));
      if (rest_.starts_with("://")) {
        pass_address();
      } else if (name.size() > 1 &&
                 (suggests_secret(name) || (name == "login" && out_.ends_with("wandb login"))) &&
                 pass_separator(name)) {
        hide_value();
      } else if (!name.empty() && rest_.starts_with(':')) {
        pass_password();
      }
    }
    return std::move(out_);
  }

 private:
  void copy(std::size_t count) {
    out_ += rest_.substr(0, count);
    rest_.remove_prefix(std::min(count, rest_.size()));
  }
  void hide(std::size_t count) {
    if (count > 0 && !rest_.empty()) out_ += mask;
    rest_.remove_prefix(std::min(count, rest_.size()));
  }
  void copy_all_of(std::string_view characters) { copy(rest_.find_first_not_of(characters)); }

  void pass_address() {
    copy(3);
    std::string_view address = rest_.substr(0, 2048);
    address = address.substr(0, address.find_first_of(" \t\n\"'"));
    const std::string_view host = address.substr(0, address.find('/'));
    const std::size_t colon = host.find(':');
    // A password may hold a slash that should have been escaped.
    const bool cut = colon != nowhere && !contains(host, "@") && !host.starts_with('[') &&
                     !parse_integer(host.substr(colon + 1));
    const std::size_t at = cut ? address.find('@') : host.rfind('@');
    if (at == nowhere) return;
    constexpr std::size_t longest_user = 19;  // A longer one is a token.
    const std::size_t user = std::min(colon, at);
    user > longest_user ? hide(user) : copy(user);
    if (colon > at) return;
    copy(1);
    hide(at - colon - 1);
  }

  /// As in user:password@host, without a scheme. An image's digest looks much the same.
  void pass_password() {
    const std::string_view rest = rest_.substr(0, 256);
    const std::size_t at = rest.find_first_of("@/ \t\n\"'");
    if (at == nowhere || rest[at] != '@' || rest.substr(at).starts_with("@sha")) return;
    copy(1);
    hide(at - 1);
  }

  /// Returns whether a value follows.
  bool pass_separator(std::string_view name) {
    const std::size_t next = rest_.find_first_not_of(" \t\\\n\"'");
    if (next == nowhere) return false;
    if (rest_[next] == '=' || rest_[next] == ':') {
      const bool spaced = next > 0 || rest_[next] == ':';
      copy(next + 1);
      if (spaced) copy_all_of(" \t");
      return true;
    }
    if ((!name.starts_with('-') && name != "login") || next == 0 || is_option(rest_.substr(next)))
      return false;
    if (contains("\"'", rest_.substr(0, 1))) copy(1);  // The option itself is in quotes.
    copy_all_of(" \t\\\n");
    return true;
  }

  void hide_value() {
    if (rest_.starts_with("\\\"")) copy(1);
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      const char quote = rest_.front();
      copy(1);
      hide(rest_.find(quote));
      return;
    }
    const std::string scheme = lower(rest_.substr(0, rest_.substr(0, 7).find(' ') + 1));
    if (scheme == "bearer " || scheme == "basic " || scheme == "token ") copy(scheme.size());
    hide(rest_.find_first_of(value_ends));
  }

  std::string_view rest_;
  std::string out_;
};

}  // namespace

std::string masked(std::string_view text) { return Masker(text).run(); }

std::vector<std::string> masked(std::vector<std::string> command) {
  std::string before;
  for (std::string& word : command) {
    const bool follows_option = before.starts_with('-') && leading_name(before) == before;
    const bool script = follows_option && !before.starts_with("--") && before.ends_with('c');
    const bool value =
        !is_option(word) &&
        (follows_option ? suggests_secret(before) : before == "login" && word.size() >= 16);
    const bool account = (before == "--user" || before == "-u") && contains(word, ":");
    if (!value || !before.ends_with('s'))
      before = word;  // An option in the plural may take several.
    if (account) word.replace(word.find(':') + 1, nowhere, mask);
    const std::size_t start = std::min(word.find_first_not_of('+'), word.size());
    const std::size_t end = start + leading_name(std::string_view(word).substr(start)).size();
    // Outside a script, a value goes on to the end of its word, whatever it holds.
    if (!script && end + 1 < word.size() && word[end] == '=' &&
        suggests_secret(word.substr(0, end)))
      word.replace(end + 1, nowhere, mask);
    word = value ? mask : masked(word);
  }
  return command;
}

}  // namespace joulemark::detail::inline base_folder
