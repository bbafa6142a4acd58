package envconfig_test

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/mcpkit/mcpkit/mcpkit"
	"github.com/mcpkit/mcpkit/mcpkit/envconfig"
	"github.com/mcpkit/mcpkit/ratelimit"
)

type variables = map[string]string

var secretA, secretB, secretC = strings.Repeat("a", 32), strings.Repeat("b", 32), strings.Repeat("c", 32)

func TestMain(m *testing.M) {
	for name := range env.ToMap(os.Environ()) {
		if strings.HasPrefix(name, "MCP_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

func load(t *testing.T, config *mcpkit.Config, set variables, own ...any) error {
	for name, value := range set {
		t.Setenv(name, value)
	}
	closeStores, err := envconfig.Load(config, own...)
	if err == nil {
		t.Cleanup(closeStores)
	}
	return err
}

func inCode() mcpkit.Config {
	return mcpkit.Config{
		Name: "test", PublicURL: "https://code.example.com/mcp", AllowedHosts: []string{"code.example.com"},
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.9.9.9/32")}, Limits: mcpkit.Limits{Depth: 9, Calls: 9},
	}
}

func TestVariablesOverrideTheCode(t *testing.T) {
	config := inCode()
	require.NoError(t, load(t, &config, variables{
		"MCP_PUBLIC_URL": "https://mcp.example.com/mcp", "MCP_SECRET": secretA, "MCP_OTHER_SECRETS": secretB + "," + secretC,
		"MCP_TRUSTED_PROXIES": "10.0.0.0/24, 10.1.0.1,::1, ::ffff:10.2.0.1",
		"MCP_ALLOWED_HOSTS":   "a.example.com, b.example.com", "MCP_ALLOWED_ORIGINS": "https://app.example.com",
		"MCP_LIMIT_CALLS": "5", "MCP_LIMIT_BODY_BYTES": "64 KiB", "MCP_LIMIT_MEMORY": "1GiB", "MCP_LIMIT_KEEP_ALIVE": "1m30s",
		"MCP_LIMIT_RATE_PER_SECOND": "0.5", "MCP_LIMIT_RATE_BURST": "7",
	}))
	assert.Equal(t, mcpkit.Config{
		Name: "test", PublicURL: "https://mcp.example.com/mcp", Secret: []byte(secretA), OtherSecrets: [][]byte{[]byte(secretB), []byte(secretC)},
		TrustedProxies: []netip.Prefix{
			netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("10.1.0.1/32"), netip.MustParsePrefix("::1/128"), netip.MustParsePrefix("10.2.0.1/32"),
		},
		AllowedHosts: []string{"a.example.com", "b.example.com"}, AllowedOrigins: []string{"https://app.example.com"},
		Limits: mcpkit.Limits{
			Depth: 9, Calls: 5, BodyBytes: 64 << 10, Memory: 1 << 30, KeepAlive: 90 * time.Second, Rate: ratelimit.Rate{PerSecond: 0.5, Burst: 7},
		},
	}, config)
}

func TestWindowsLineEndingsChangeNothing(t *testing.T) {
	var config mcpkit.Config
	var own struct {
		Key string `env:"MCP_SECRETS"` // a name of one's own is no misspelling
	}
	require.NoError(t, load(t, &config, variables{"MCP_SECRET": secretA + "\r", "MCP_SECRETS": "key\r", "MCP_STORE_URL": "\r"}, &own))
	assert.Equal(t, mcpkit.Config{Secret: []byte(secretA)}, config)
	assert.Equal(t, "key", own.Key)
}

func TestEmptyAndUnrelatedVariablesChangeNothing(t *testing.T) {
	config := inCode()
	require.NoError(t, load(t, &config, variables{
		"MCP_PUBLIC_URL": "", "MCP_ALLOWED_HOSTS": "", "MCP_TRUSTED_PROXIES": "", "MCP_STORE_URL": "", "MCP_LIMIT_DEPTH": "",
		"MCP_PORT":       "tcp://10.0.0.1:80", // what Kubernetes sets for a service named mcp
		"MCP_STORE_PORT": "tcp://10.0.0.2:6379",
	}))
	assert.Equal(t, inCode(), config)
}

func TestEachMistakeNamesItsVariableAndNotItsValue(t *testing.T) {
	for _, c := range [][3]string{
		{"MCP_PUBLIC_URL", "https://user:hunter2@example.com", "must be an http or https URL"},
		{"MCP_SECRET", "hunter2", "has a secret of fewer than 32 bytes"},
		{"MCP_SECRET", "", "is set but empty"},
		{"MCP_SECRET", secretA + "hunter2\n", "has a secret with a comma, a space or a line break"},
		{"MCP_OTHER_SECRETS", secretB + ",hunter2", "has a secret of fewer than 32 bytes"},
		{"MCP_OTHER_SECRETS", secretB + ", hunter2" + secretC, "has a secret with a comma, a space"},
		{"MCP_STORE_URL", "redis://user:hunter2%zz@localhost", "must be a Redis URL"},
		{"MCP_STORE_URL", "hunter2", "must be a Redis URL"},
		{"MCP_STORE_PREFIX", "hunter2", "has no effect without MCP_STORE_URL"},
		{"MCP_RECORDS_URL", "postgres://user:hunter2%zz@localhost/db", "must be postgres://"},
		{"MCP_RECORDS_URL", "mysql://user:hunter2@localhost/db", "must be postgres://"},
		{"MCP_RECORDS_URL", "sqlite::memory:", "must be postgres://"},
		{"MCP_RECORDS_URL", "sqlite:" + filepath.Join(t.TempDir(), "hunter2", "db"), "names a SQLite file in a directory that does not exist"},
		{"MCP_RECORDS_URL", "sqlite:" + t.TempDir(), "names a directory"},
		{"MCP_TRUSTED_PROXIES", "10.0.0.1,hunter2", "must be IP addresses or CIDR ranges .* item 2"},
		{"MCP_TRUSTED_PROXIES", "0.0.0.0/0", "includes every address"},
		{"MCP_TRUSTED_PROXIES", "0.0.0.0/1,128.0.0.0/1", "includes every address"},
		{"MCP_TRUSTED_PROXIES", "10.0.0.1,8000::/1,::/1", "includes every address"},
		{"MCP_ALLOWED_HOSTS", "*.hunter2", "must be host names"},
		{"MCP_ALLOWED_ORIGINS", "hunter2", "must be origins"},
		{"MCP_LIMIT_CALLS", "hunter2", "must be a whole number above 0"},
		{"MCP_LIMIT_CALLS", "0", "must be a whole number above 0"},
		{"MCP_LIMIT_MEMORY", "9999999999999GiB", "must be a whole number above 0"},
		{"MCP_LIMIT_TIMEOUT", "30", "must be a duration"},
		{"MCP_LIMIT_TIMEOUT", "-1s", "must be a duration"},
		{"MCP_LIMIT_RATE_PER_SECOND", "NaN", "must be a number above 0"},
		{"MCP_LIMIT_BODYBYTES", "1", "is not the name of a limit"},
		{"MCP_LIMITS_TIMEOUT", "1s", "is not the name of a limit"},
		{"MCP_SECERT", "hunter2", "is not a setting; the nearest is MCP_SECRET"},
		{"MCP_STORE_URI", "hunter2", "is not a setting; the nearest is MCP_STORE_URL"},
		{"MCP_TRUSTED_PROXY", "hunter2", "is not a setting; the nearest is MCP_TRUSTED_PROXIES"},
		{"MCP_SECRET", `"hunter2` + secretA + `"`, "has a secret with a quotation mark"},
		{"MCP_SECRET", "${hunter2" + secretA + "}", "has a secret with a quotation mark or a leading"},
		{"MCP_ALLOWED_HOSTS", `"hunter2.example.com"`, "must be host names"},
		{"MCP_ALLOWED_HOSTS", "a.example.com;hunter2", "must be host names"},
		{"MCP_LIMIT_RATE", "1", "is not the name of a limit"},
		{"MCP_LIMIT_BURST", "1", "is not the name of a limit"},
	} {
		t.Run(c[0], func(t *testing.T) {
			t.Setenv("MCP_SECRET", secretA)
			config := inCode()
			err := load(t, &config, variables{c[0]: c[1]})
			require.Error(t, err)
			assert.Regexp(t, `^envconfig: the settings are not valid:\n`+c[0]+" "+c[2]+`.*$`, err.Error())
			assert.NotContains(t, err.Error(), "hunter2")
			assert.Equal(t, inCode(), config)
		})
	}
}

func TestAllMistakesComeTogetherWithThoseOfYourOwnSettings(t *testing.T) {
	type service struct {
		Port int `env:"PORT"`
	}
	var own struct {
		ID     string  `env:"APP_ID,required"`
		Key    string  `env:"APP_KEY,notEmpty"`
		File   string  `env:"APP_KEY_FILE,file"`
		Mail   service `envPrefix:"MAIL_"`
		Search service `envPrefix:"SEARCH_"`
		Files  service `envPrefix:"FILES_"`
	}
	err := load(t, new(mcpkit.Config), variables{
		"MCP_PUBLIC_URL": "hunter2", "MCP_STORE_URL": "redis://127.0.0.1", "MCP_OTHER_SECRETS": secretB, "MCP_LIMIT_READ": "hunter2",
		"APP_KEY_FILE": filepath.Join(t.TempDir(), "hunter2"), "MAIL_PORT": "25", "SEARCH_PORT": "hunter2", "FILES_PORT": "hunter2",
	}, &own)
	require.Error(t, err)
	assert.Equal(t, []string{
		"MCP_PUBLIC_URL must", "MCP_OTHER_SECRETS needs", "MCP_STORE_URL needs", "MCP_LIMIT_READ must",
		"APP_ID is", "APP_KEY is", "APP_KEY_FILE names", "SEARCH_PORT is", "FILES_PORT is",
	}, regexp.MustCompile(`(?m)^[A-Z_]+ \w+`).FindAllString(err.Error(), -1))
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestAProgrammersMistakesAreReported(t *testing.T) {
	require.ErrorContains(t, load(t, nil, nil), "got nil")
	require.ErrorContains(t, load(t, new(mcpkit.Config), nil, struct{}{}), "expected a pointer")
	require.ErrorContains(t, load(t, new(mcpkit.Config), nil, nil), "expected a pointer")
	var own struct {
		Port int `env:"APP_PORT" envDefault:"none"`
	}
	assert.ErrorContains(t, load(t, new(mcpkit.Config), nil, &own), "default for the field Port is not a valid int")
}

func TestTheManualsVariablesSetEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../../docs/environment.md")
	require.NoError(t, err)
	set := variables{}
	for _, row := range regexp.MustCompile("(?m)^\\| (`MCP_LIMIT_\\w+`.*) \\| .*?`(.+?)`.* \\|$").FindAllStringSubmatch(string(page), -1) {
		for _, name := range regexp.MustCompile(`MCP_LIMIT_\w+`).FindAllString(row[1], -1) {
			set[name] = row[2]
		}
	}
	var config mcpkit.Config
	require.NoError(t, load(t, &config, set))
	for field, value := range reflect.ValueOf(config.Limits).Fields() {
		assert.False(t, value.IsZero(), field.Name)
	}
}

func TestWhatIsLinked(t *testing.T) {
	modules := func(pkg string) []string {
		output, err := exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", pkg).Output()
		require.NoError(t, err)
		return slices.Compact(slices.Sorted(strings.FieldsSeq(string(output))))
	}
	core, own := modules(".."), modules(".")
	assert.LessOrEqual(t, len(core), 17, "the modules of a program that imports only mcpkit: %v", core)
	assert.NotContains(t, core, "github.com/caarlos0/env/v11")
	assert.Contains(t, own, "github.com/caarlos0/env/v11")
	assert.NotRegexp(t, "sqlite|pgx", own)
}
