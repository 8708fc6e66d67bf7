package outside

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// missing stands for the fake that a running pod lacks. It hears the caller out and
// then hangs up, so that the advice can name what was asked, and in which protocol.
var missing = &service{}

// greetingLimit is how long it listens. In some protocols the server speaks first.
const greetingLimit = 300 * time.Millisecond

// greeting returns what a caller has sent first, and leaves that to be read.
func (all *Services) greeting(c *caller) []byte {
	if c.service == missing {
		defer all.keepWaiting()()
		_ = c.SetReadDeadline(time.Now().Add(greetingLimit)) // if this fails, so does the read
		defer c.SetReadDeadline(time.Time{})                 //nolint:errcheck // likewise
	}
	_, _ = c.reader.Peek(1) // a caller that hangs up has said nothing
	greeting, _ := c.reader.Peek(c.reader.Buffered())
	return greeting
}

// isHTTP takes a request line, which HTTP/2's preface has too, or the beginning of one.
var isHTTP = regexp.MustCompile(`^[A-Za-z-]+( \S+ HTTP/|[^\r\n]*$)`).Match

var (
	redisCommand = regexp.MustCompile(`^\*\d+\r\n\$`)
	// After a length of four bytes comes the version 3, or the code 1234 of a request for encryption.
	postgresVersions = []string{"\x00\x03", "\x04\xd2"}
	// After three words comes the opcode OP_QUERY or OP_MSG.
	mongoOpcodes = []string{"\xd4\x07\x00\x00", "\xdd\x07\x00\x00"}
)

func protocolOf(greeting []byte) history.Spoke {
	hasAt := func(offset int, marks []string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool {
			return len(greeting) > offset && strings.HasPrefix(string(greeting[offset:]), mark)
		})
	}
	switch {
	case len(greeting) == 0:
		return ""
	case redisCommand.Match(greeting):
		return history.SpokeRedis
	case greeting[0] == 0 && hasAt(4, postgresVersions):
		return history.SpokePostgres
	case hasAt(12, mongoOpcodes):
		return history.SpokeMongo
	}
	return history.SpokeOther
}

// turnAway records a caller whose protocol no fake there speaks. Its words may hold a password, and are not kept.
func (all *Services) turnAway(c *caller, spoke history.Spoke) {
	r := c.call(history.TCP)
	r.Spoke = spoke
	all.refuse(r, 0, noFake)
	c.reset()
}
