package wire

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Two bytes can write a value that takes hundreds in memory. So a message may
// have this many, or one for every ten bytes of a larger message, and half of
// them may be objects.
const maxValues = 100_000

// What decoding adds to the process's resident memory, at worst: a copy for
// mcpkit and one for go-sdk, and as much again that waits for the collector.
const (
	costPerByte   = 8
	costPerValue  = 256
	costPerArray  = 640
	costPerObject = 2048
)

// TextCost is the memory that a message of this length needs for its text.
func TextCost(length int) int { return costPerByte * length }

// Cost is the most memory that a message needs once it is decoded. It also
// counts punctuation inside strings, since a string may be read as JSON.
func Cost(data []byte) int {
	count := func(text string) int { return bytes.Count(data, []byte(text)) }
	return TextCost(len(data)) + costPerValue*count(",") + costPerArray*count("[") + costPerObject*(count("{")+count(`\u007`))
}

// count notes the token that comes next, and refuses one value too many.
func (s *scanner) count(kind jsontext.Kind) {
	if kind == '}' || kind == ']' {
		return
	}
	if within, read := s.decoder.StackIndex(s.decoder.StackDepth()); within == '{' && read%2 == 0 {
		return // a member's name
	}
	if kind == '{' {
		s.objects++
	}
	limit := max(maxValues, len(s.data)/10)
	if s.values++; s.values > limit {
		s.fail(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the JSON holds more than %d values", limit))
	} else if s.objects > limit/2 {
		s.fail(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the JSON holds more than %d objects", limit/2))
	}
}

// SmallMessage is the size of what is read even for a caller who is being
// refused, since it may be a cancellation or an answer.
const SmallMessage = 32 << 10
