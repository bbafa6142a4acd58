package sdkserver

import (
	"encoding/json"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/mcpkit/internal/wire"
)

func TestWhatIsAssumedOfGoSDK(t *testing.T) {
	for _, assumption := range slices.Concat(ofAnyServer, ofAdoptedCode) {
		t.Run(assumption.name, func(t *testing.T) { assert.True(t, assumption.holds()) })
	}
}

func TestTheErrorNamesTheGoSDKInUse(t *testing.T) {
	module, err := os.ReadFile("../../../go.mod")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(module), "github.com/modelcontextprotocol/go-sdk ")
	assert.Contains(t, strings.Fields(testedVersions), strings.Fields(rest)[0])
}

func TestGoSDKHasEveryRevisionThatMcpkitImplements(t *testing.T) {
	assert.Subset(t, mcp.SupportedProtocolVersions(), []string(wire.Implemented))
}

func TestAHandlersOwnDecodingErrorIsNotBlamedOnTheArguments(t *testing.T) {
	var reply struct {
		At int `json:"at"`
	}
	_, blamed := UndecodedArgument(json.Unmarshal([]byte(`{"at":"x"}`), &reply), map[string]any{"at": "x"})
	assert.False(t, blamed)

	var level slog.Level
	problem, blamed := UndecodedArgument(level.UnmarshalText([]byte("loud")), map[string]any{"levels": []any{"info", "loud"}})
	assert.True(t, blamed)
	assert.Equal(t, "levels.1", problem.Path)
}
