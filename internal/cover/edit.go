package cover

import (
	"go/scanner"
	"go/token"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// context is how many lines of code around a change say what it is about.
const context = 3

// An Edit is how the code of a Go file has changed. Comments and layout do not count.
type Edit struct {
	// Lines are the new and the changed ones, and those after which something was taken out.
	Lines []int
	// Words are the names and the texts in and near them, in lower case.
	Words []string
}

// EditOf compares two versions of a file.
func EditOf(before, after []byte) (e Edit) {
	old, _ := codeLines(before)
	now, numbers := codeLines(after)
	for _, op := range difflib.NewMatcherWithJunk(old, now, false, nil).GetOpCodes() {
		if op.Tag == 'e' || len(now) == 0 {
			continue
		}
		if op.J1 == op.J2 {
			op.J1 = max(0, op.J1-1)
			op.J2 = op.J1 + 1
		}
		e.Lines = append(e.Lines, numbers[op.J1:op.J2]...)
		for _, line := range slices.Concat(old[op.I1:op.I2], now[max(0, op.J1-context):min(len(now), op.J2+context)]) {
			for word := range strings.FieldsSeq(strings.ToLower(line)) {
				e.Words = append(e.Words, strings.Trim(word, `"`))
			}
		}
	}
	e.Lines = slices.Compact(e.Lines)
	return e
}

// codeLines returns the tokens of each line that has any, and its number.
func codeLines(source []byte) (lines []string, numbers []int) {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(source))
	s.Init(file, source, nil, 0)
	for {
		pos, kind, text := s.Scan()
		switch {
		case kind == token.EOF:
			return lines, numbers
		case kind == token.SEMICOLON && text == "\n":
			continue
		case text == "":
			text = kind.String()
		}
		if number := file.PositionFor(pos, false).Line; len(numbers) == 0 || numbers[len(numbers)-1] != number {
			lines, numbers = append(lines, ""), append(numbers, number)
		}
		lines[len(lines)-1] += text + " "
	}
}

// At returns the blocks that a line of a file is part of.
func (c Code) At(file string, line int) Blocks {
	var indexes []int
	for i, b := range c {
		if b.Line <= line && line <= b.EndLine && b.File == file {
			indexes = append(indexes, i)
		}
	}
	return Of(indexes...)
}
