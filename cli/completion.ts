// Writes a completion script from the commands themselves. It starts no program, so Tab answers at once.
import type { Command, Option } from 'commander';

export const SHELLS = ['bash', 'zsh'] as const;
export type Shell = (typeof SHELLS)[number];

const withSubcommands = (command: Command): Command[] => [command, ...command.commands.flatMap(withSubcommands)];
const pathOf = (command: Command): string => (command.parent ? `${pathOf(command.parent)}/${command.name()}` : '');
const flagsOf = (options: readonly Option[]): string[] => options.flatMap(({ long }) => long ?? []);

function casesOf(command: Command): string[] {
  const path = pathOf(command);
  const values = command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? []);
  const names = [...command.commands.map((subcommand) => subcommand.name()), ...values];
  const flags = [...flagsOf(command.options), '--help'];
  const choices = command.options.filter(({ argChoices }) => argChoices);
  return [
    `    '${path}') names='${names.join(' ')}' flags='${flags.join(' ')}' ;;`,
    ...choices.map(({ long, argChoices }) => `    '${path} ${long}') names='${argChoices!.join(' ')}' ;;`),
  ];
}

/** Both shells can run these functions. `_berth_offer CURRENT EARLIER…` sets `offer`, which is empty where a file is wanted. */
const sharedPart = (program: Command): string => `_berth_look_up() {
  case "$1" in
${withSubcommands(program).flatMap(casesOf).join('\n')}
    *) return 1 ;;
  esac
}

_berth_offer() {
  local current="$1" at='' last='' word names flags
  shift
  offer=''
  for word in "$@"; do
    [ "$word" = -- ] && return
    _berth_look_up "$at/$word" && at="$at/$word"
    last=$word
  done
  _berth_look_up "$at"
  _berth_look_up "$at $last"
  case "$current" in
    -*) offer=$flags ;;
    *) offer=$names ;;
  esac
}
`;

const OWN_PARTS: Record<Shell, string> = {
  bash: `_berth() {
  local offer
  _berth_offer "\${COMP_WORDS[COMP_CWORD]}" "\${COMP_WORDS[@]:1:COMP_CWORD-1}"
  COMPREPLY=($(compgen -W "$offer" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _berth berth`,
  zsh: `_berth() {
  local offer
  _berth_offer "$PREFIX" "\${(@)words[2,CURRENT-1]}"
  if [[ -n $offer ]]; then compadd -- \${=offer}; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _berth berth`,
};

export const completionScript = (program: Command, shell: Shell): string =>
  `${sharedPart(program)}\n${OWN_PARTS[shell]}`;
