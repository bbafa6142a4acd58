package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
)

// wantValue checks both halves of a tool result, in or out of an envelope.
func wantValue(want any) func(json.RawMessage) error {
	encoded, _ := json.Marshal(want)
	return func(raw json.RawMessage) error {
		var result struct {
			Content           []struct{ Text string }
			StructuredContent json.RawMessage
		}
		var wrapped struct{ Untrusted json.RawMessage }
		if err := json.Unmarshal(raw, &result); err != nil || len(result.Content) != 1 || json.Unmarshal(result.StructuredContent, &wrapped) != nil {
			return errors.New("the result lacks its text or its structured content")
		}
		structured, text := result.StructuredContent, result.Content[0].Text
		if wrapped.Untrusted != nil {
			_, text, _ = strings.Cut(text, "\">\n")
			structured, text = wrapped.Untrusted, strings.TrimSuffix(text, "\n</untrusted-content>")
		}
		if !sameJSON(encoded, structured) || !sameJSON(encoded, []byte(text)) {
			return errors.New("the result is not the expected value")
		}
		return nil
	}
}

func sameJSON(a, b []byte) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func wantTools(count int) func(json.RawMessage) error {
	return func(raw json.RawMessage) error {
		var result struct{ Tools []struct{ Name string } }
		if err := json.Unmarshal(raw, &result); err != nil || len(result.Tools) != count {
			return fmt.Errorf("the list has %d tools, not %d", len(result.Tools), count)
		}
		return nil
	}
}

func wantText(text string) func(json.RawMessage) error {
	quoted, _ := json.Marshal(text)
	return func(raw json.RawMessage) error {
		if !bytes.Contains(raw, quoted[1:len(quoted)-1]) {
			return errors.New("the result lacks the expected text")
		}
		return nil
	}
}

// A checker checks each answer to one request: in full, unless it equals one
// that has passed.
type checker struct {
	status int
	check  func(json.RawMessage) error // nil if only the status counts
	passed []byte
}

func (c *checker) verify(status int, body []byte) error {
	if c.status == http.StatusTooManyRequests && bytes.Contains(body, []byte("retryAfterSeconds")) {
		return nil // every few seconds, one refusal is worded for the model
	}
	if status != c.status {
		return fmt.Errorf("HTTP status %d, not %d: %.200s", status, c.status, body)
	}
	if c.check == nil || c.passed != nil && bytes.Equal(body, c.passed) {
		return nil
	}
	var response struct {
		ID     int
		Result json.RawMessage
	}
	if err := json.Unmarshal(body, &response); err != nil || response.ID != 1 {
		return fmt.Errorf("not a response to the request: %.200s", body)
	}
	if err := c.check(response.Result); err != nil {
		return fmt.Errorf("%w: %.300s", err, body)
	}
	c.passed = bytes.Clone(body)
	return nil
}
