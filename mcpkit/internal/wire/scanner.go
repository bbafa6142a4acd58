package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpkit/mcpkit/internal/jsonquote"
)

// Validation does exact arithmetic, whose cost grows with a number's value
// and not with its length. These bounds take in every float64.
const (
	maxNumberBytes = 400
	maxExponent    = 400
)

// A scanner walks JSON once with jsontext, which refuses duplicate keys and
// invalid UTF-8. The first error sticks, and ends every loop.
type scanner struct {
	decoder  jsontext.Decoder
	source   bytes.Buffer
	data     []byte
	scratch  []byte // for unquoting
	maxDepth int
	counts   bool // there can be too many values
	values   int  // members and items read so far
	objects  int
	err      *jsonrpc.Error
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func newScanner(data []byte, maxDepth int) *scanner {
	s := scanners.Get().(*scanner)
	s.source = *bytes.NewBuffer(data) // jsontext reads a Buffer without copying
	s.decoder.Reset(&s.source)
	s.data, s.maxDepth, s.values, s.objects, s.err = data, maxDepth, 0, 0, nil
	s.counts = maxDepth != Unlimited && len(data) >= maxValues
	return s
}

// finish checks that nothing follows the value, and gives the scanner up.
func (s *scanner) finish() *jsonrpc.Error {
	if s.err == nil && len(bytes.TrimLeft(s.data[s.offset():], " \t\r\n")) > 0 {
		s.fail(jsonrpc.CodeParseError, "more text follows the JSON value")
	}
	err := s.err
	if s.source, s.data = (bytes.Buffer{}), nil; cap(s.scratch) > maxPooled {
		s.scratch = nil
	}
	s.decoder.Reset(&s.source)
	scanners.Put(s)
	return err
}

func (s *scanner) fail(code int64, message string) {
	if s.err == nil {
		s.err = Error(code, message)
	}
}

func (s *scanner) ok(err error) bool {
	if err != nil {
		s.malformed(err)
	}
	return err == nil
}

// malformed words a decoder's error without its JSON pointer, which a client chooses.
func (s *scanner) malformed(err error) {
	reason := "the JSON ends early"
	if syntax, is := errors.AsType[*jsontext.SyntacticError](err); is && !errors.Is(err, io.ErrUnexpectedEOF) {
		reason = fmt.Sprintf("invalid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	s.fail(jsonrpc.CodeParseError, reason)
}

func (s *scanner) offset() int { return int(s.decoder.InputOffset()) }

// since returns the value that was read from start on.
func (s *scanner) since(start int) []byte {
	if s.err != nil {
		return nil
	}
	raw := s.data[start:s.offset()]
	for raw[0] == ':' || raw[0] == ',' || raw[0] <= ' ' {
		raw = raw[1:]
	}
	return raw
}

func (s *scanner) peek() jsontext.Kind { return s.decoder.PeekKind() }

func (s *scanner) token() {
	kind := s.peek()
	if s.counts {
		s.count(kind)
	}
	if kind == '0' {
		if number, err := s.decoder.ReadValue(); s.ok(err) && !modest(number) {
			s.fail(jsonrpc.CodeInvalidRequest, "a number has over 400 digits, or an exponent beyond 400")
		}
		return
	}
	if _, err := s.decoder.ReadToken(); s.ok(err) && s.decoder.StackDepth() > s.maxDepth {
		s.fail(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the JSON is nested more than %d deep", s.maxDepth))
	}
}

func modest(number []byte) bool {
	if len(number) > maxNumberBytes {
		return false
	}
	for i, c := range number {
		if c == 'e' || c == 'E' {
			exponent, err := strconv.Atoi(string(number[i+1:]))
			return err == nil && -maxExponent <= exponent && exponent <= maxExponent
		}
	}
	return true
}

// value reads the next value, whatever it is.
func (s *scanner) value() []byte {
	if s.peek() == '"' {
		if s.counts {
			s.count('"')
		}
		raw, err := s.decoder.ReadValue()
		if !s.ok(err) {
			return nil
		}
		return s.data[s.offset()-len(raw) : s.offset()]
	}
	start, depth := s.offset(), s.decoder.StackDepth()
	s.token()
	for s.err == nil && s.decoder.StackDepth() > depth {
		s.token()
	}
	return s.since(start)
}

// members yields the names of the object that comes next. The loop's body
// must read each name's value, and be done with the name by then.
func (s *scanner) members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s.token()
		for s.err == nil && s.peek() != '}' {
			if name := s.value(); s.err != nil || !yield(s.unquote(name)) {
				return
			}
		}
		s.token()
	}
}

// unquote returns the text of a valid JSON string, good until the next call.
func (s *scanner) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	s.scratch = jsonquote.AppendUnquoted(s.scratch[:0], quoted)
	return s.scratch
}

// text reads the next value. For anything but a string it returns "".
func (s *scanner) text() string {
	if raw := s.value(); len(raw) > 0 && raw[0] == '"' {
		return string(s.unquote(raw))
	}
	return ""
}

// identifier reads a short string or an integer, and returns its canonical
// JSON. For anything else it returns "".
func (s *scanner) identifier() string {
	raw := s.value()
	if len(raw) == 0 || len(raw) > MaxIDBytes {
		return ""
	}
	if raw[0] == '"' {
		return string(AppendString(nil, s.unquote(raw)))
	}
	n, err := strconv.ParseInt(string(raw), 10, 64)
	if err != nil {
		return ""
	}
	return strconv.FormatInt(n, 10)
}
