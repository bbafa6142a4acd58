package upstream_test

import (
	"log"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/mcpkit/mcpkit/internal/rig"
	"github.com/mcpkit/mcpkit/mcpkit/upstream"
)

func TestABadBaseIsLoggedAtOnce(t *testing.T) {
	defer log.SetFlags(log.Flags())
	defer log.SetOutput(log.Writer())
	defer slog.SetDefault(slog.Default())
	var written rig.Log
	slog.SetDefault(slog.New(slog.NewTextHandler(&written, nil)))

	upstream.Client(apiURL, counting())
	assert.Empty(t, written.String())
	upstream.Client("https://user:hunter2@api.example.com", counting())
	assert.NotEmpty(t, rig.Line(written.String(), "ERROR", "the base must be an http or https URL"))
	assert.NotContains(t, written.String(), "hunter2")
}
