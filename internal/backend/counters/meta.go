package counters

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/unsettle-k8s/unsettle/internal/cover"
)

// A program that is built with -cover writes a file that describes its code when it starts. The
// layout is that of Go's internal/coverage/defs.go, which has not changed since Go 1.20.
const (
	metaMagic   = "\x00cvm"
	metaVersion = 1
)

type fileHeader struct {
	Magic    [4]byte
	Version  uint32
	Length   uint64
	Packages uint64
	_        [32]byte
}

type packageHeader struct {
	_         [40]byte
	Functions uint32
}

var errUnknownFormat = errors.New("this version of Go describes the code in an unknown format")

// readMeta returns the blocks of each function of each package.
func readMeta(file []byte) (packages [][]cover.Code, err error) {
	r := &reader{Reader: bytes.NewReader(file)}
	var header fileHeader
	r.fixed(&header)
	if string(header.Magic[:]) != metaMagic || header.Version != metaVersion || header.Length != uint64(len(file)) {
		return nil, errUnknownFormat
	}
	offsets := make([]uint64, header.Packages)
	r.fixed(offsets)
	for _, offset := range offsets {
		packages = append(packages, r.functions(int64(offset)))
	}
	return packages, r.err
}

// A reader keeps its first error, and then reads zeros.
type reader struct {
	*bytes.Reader
	err error
}

func (r *reader) functions(start int64) (functions []cover.Code) {
	r.goTo(start)
	var header packageHeader
	r.fixed(&header)
	offsets := make([]uint32, header.Functions)
	r.fixed(offsets)
	texts := map[int]string{}
	for i := range r.number() {
		text := make([]byte, r.number())
		r.fixed(text)
		texts[i] = string(text)
	}
	for _, offset := range offsets {
		r.goTo(start + int64(offset))
		blocks := make(cover.Code, r.number())
		function := texts[r.number()]
		file := texts[r.number()]
		for i := range blocks {
			blocks[i] = cover.Block{
				File: file, Function: function,
				Line: r.number(), Column: r.number(), EndLine: r.number(), EndColumn: r.number(), Statements: r.number(),
			}
		}
		functions = append(functions, blocks)
	}
	return functions
}

func (r *reader) goTo(offset int64) {
	if r.err == nil {
		_, r.err = r.Seek(offset, io.SeekStart)
	}
}

func (r *reader) fixed(into any) {
	if r.err == nil {
		r.err = binary.Read(r, binary.LittleEndian, into)
	}
}

func (r *reader) number() int {
	var n uint64
	if r.err == nil {
		n, r.err = binary.ReadUvarint(r)
	}
	return int(n)
}
