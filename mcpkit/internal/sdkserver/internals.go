package sdkserver

// This file lists all that mcpkit assumes of go-sdk beyond its documented API. Each
// assumption has a check, which runs at start and as a test of its name. The code
// that relies on them is in internals_*.go and in package sdkerror.

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpkit/mcpkit/errboundary"
)

// testedVersions are those of go-sdk that pass the checks.
const testedVersions = "v1.9.1"

type assumption struct {
	name  string
	holds func() bool
}

var (
	ofAnyServer = []assumption{
		{"a refusal of params wraps one fixed error", refusalsAreRecognised},
		{"a request to the client is written with its sender's context", responsesComeBack},
	}
	ofAdoptedCode = []assumption{
		{"Server.ResourceUpdated logs the URI", updatesAreLogged},
		{"a typed tool reports arguments and results that do not fit", misfitsAreRecognised},
		{"a custom method's request can be made from its parts", customRequestsCanBeMade},
		{"a change to a server shows in its fields", changesShow},
	}
)

// CheckInternals fails if an importer has chosen a go-sdk that breaks an assumption.
// [Inspect] checks those that only adopted code needs.
var CheckInternals = sync.OnceValue(func() error { return check(ofAnyServer) })

var checkForAdoptedCode = sync.OnceValue(func() error { return check(ofAdoptedCode) })

func check(assumptions []assumption) error {
	for _, assumption := range assumptions {
		var holds bool
		if _ = errboundary.Catch(func() error { holds = assumption.holds(); return nil }); !holds {
			return fmt.Errorf("this version of go-sdk does not work with mcpkit, which relies on this: %s; "+
				"require github.com/modelcontextprotocol/go-sdk %s, or upgrade mcpkit", assumption.name, testedVersions)
		}
	}
	return nil
}

// trial runs a check on a server of its own.
func trial(register func(*mcp.Server), check func(*Session) bool) bool {
	s, err := Recipe{Identity: &mcp.Implementation{}, Register: register, Send: func(context.Context, string, mcp.Request) (*jsonrpc.Response, error) {
		return &jsonrpc.Response{Result: json.RawMessage("{}")}, nil
	}}.open()
	if err != nil {
		return false
	}
	defer s.Close()
	return check(s)
}

func responsesComeBack() bool {
	return trial(func(*mcp.Server) {}, func(s *Session) bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		return s.SDK.Ping(ctx, nil) == nil
	})
}
