package values

import (
	"regexp/syntax"
	"strings"
)

// matching returns a short text that fits a pattern, or nil.
func matching(pattern string) any {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil || pattern == "" {
		return nil
	}
	return spell(parsed)
}

func spell(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		for _, r := range "a1A" {
			for i := 0; i < len(re.Rune); i += 2 {
				if re.Rune[i] <= r && r <= re.Rune[i+1] {
					return string(r)
				}
			}
		}
		return string(re.Rune[:min(1, len(re.Rune))])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return spell(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(spell(re.Sub[0]), re.Min)
	case syntax.OpConcat:
		var text strings.Builder
		for _, part := range re.Sub {
			text.WriteString(spell(part))
		}
		return text.String()
	}
	return ""
}
