#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "console.h"

namespace joulemark::cli {
namespace {

using detail::text;

std::string command_names() {
  std::string names;
  for (const Command& command : commands()) names += text("{} ", command.name);
  return names + "--help --version";
}

/// The arguments of bash's compgen.
std::string bash_source(Completion completion, std::string_view choices) {
  if (completion == Completion::file) return "-f";
  if (completion == Completion::folder) return "-d";
  return completion == Completion::command ? "-c" : text("-W '{}'", choices);
}

std::string bash_script() {
  std::string cases;
  for (const Command& command : commands()) {
    std::string flags = "--help";
    for (const Option& option : command.options) {
      flags += text(" --{}", option.name);
      if (option.value.empty()) continue;
      const std::string letter =
          option.letter != 0 ? text("|{}:-{}:*", command.name, option.letter) : "";
      cases += text("    {}:--{}:*{}) from=({}) ;;\n", command.name, option.name, letter,
                    bash_source(option.completion, option.choices));
    }
    cases += text("    {}:*:-*) from=(-W '{}') ;;\n", command.name, flags);
    cases += text("    {}:*) from=({}) ;;\n", command.name,
                  bash_source(command.completion, command.choices));
  }
  return text(R"sh(_joulemark() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} from=(-W '{}') i
  ((COMP_CWORD > 1)) && case "${{COMP_WORDS[1]}}:${{COMP_WORDS[COMP_CWORD - 1]}}:$word" in
{}  esac
  # After the measured command's name, the words are its own.
  for ((i = 2; i < COMP_CWORD - 1; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] && from=(-f)
  done
  mapfile -t COMPREPLY < <(compgen "${{from[@]}}" -- "$word")
}}
complete -o filenames -F _joulemark joulemark
)sh",
              command_names(), cases);
}

/// For use between single quotes, in zsh and in fish.
std::string within_quotes(std::string_view words) {
  std::string out;
  for (const char c : words) out += c == '\'' ? R"('\'')" : std::string(1, c);
  return out;
}

std::string zsh_action(Completion completion, std::string_view choices) {
  if (completion == Completion::file) return "_files";
  if (completion == Completion::folder) return "_files -/";
  if (completion == Completion::command) return "_normal";
  return choices.empty() ? " " : text("({})", choices);
}

std::string zsh_script() {
  std::string names;
  std::string cases;
  for (const Command& command : commands()) {
    names += text(" '{}:{}'", command.name, within_quotes(command.summary));
    cases += text("    {}) _arguments -S '--help[show help]'", command.name);
    for (const Option& option : command.options) {
      const std::string value =
          option.value.empty()
              ? ""
              : text(":{}:{}", option.value, zsh_action(option.completion, option.choices));
      cases += text(" \\\n      '*--{}[{}]{}'", option.name, within_quotes(option.help), value);
      if (option.letter != 0)
        cases += text(" '-{}[{}]{}'", option.letter, within_quotes(option.help), value);
    }
    if (!command.operands.empty()) {
      cases +=
          text(" \\\n      '*:{}operand:{}'", command.completion == Completion::command ? "::" : "",
               zsh_action(command.completion, command.choices));
    }
    cases += " ;;\n";
  }
  return text(R"sh(#compdef joulemark
_joulemark() {{
  local -a names=({} )
  ((CURRENT == 2)) && {{ _describe command names; return; }}
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
compdef _joulemark joulemark
)sh",
              names, cases);
}

std::string fish_source(Completion completion, std::string_view choices) {
  if (completion == Completion::file) return "-F";
  if (completion == Completion::folder) return "-f -a '(__fish_complete_directories)'";
  if (completion == Completion::command) return "-F -a '(__fish_complete_command)'";
  return text("-f -a '{}'", choices);
}

std::string fish_script() {
  std::string out = "complete -c joulemark -f -s h -l help -d 'show help'\n";
  for (const Command& command : commands()) {
    out += text("complete -c joulemark -f -n __fish_use_subcommand -a {} -d '{}'\n", command.name,
                within_quotes(command.summary));
    const std::string when =
        text("complete -c joulemark -n '__fish_seen_subcommand_from {}'", command.name);
    out += text("{} {}\n", when, fish_source(command.completion, command.choices));
    for (const Option& option : command.options) {
      out += text("{} -l {} -d '{}'", when, option.name, within_quotes(option.help));
      if (option.letter != 0) out += text(" -s {}", option.letter);
      if (!option.value.empty()) out += " -r " + fish_source(option.completion, option.choices);
      out += '\n';
    }
  }
  return out;
}

}  // namespace

int completion_command(const Arguments& arguments) {
  const std::map<std::string, std::string (*)()> scripts{
      {"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};
  const std::string shell = detail::join(arguments.operands, " ");
  if (!scripts.contains(shell)) {
    throw detail::UsageError(text("there is no completion for {}", detail::in_quotes(shell)),
                             "Choose bash, zsh or fish");
  }
  print(scripts.at(shell)());
  return 0;
}

}  // namespace joulemark::cli
