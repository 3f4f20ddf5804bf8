package broker

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/tidings-mq/tidings/internal/engine"
	"github.com/tidings-mq/tidings/internal/message"
)

var quiet = slog.New(slog.DiscardHandler)

// user has the password NAME-password, and may send to the given destinations.
func user(t *testing.T, name string, send ...string) User {
	t.Helper()
	hash, err := bcrypt.GenerateFromPassword([]byte(name+"-password"), bcrypt.MinCost)
	require.NoError(t, err)
	u := User{Name: name, PasswordHash: string(hash), Permissions: map[engine.Action][]message.Destination{}}
	for _, text := range send {
		u.Permissions[engine.ActionSend] = append(u.Permissions[engine.ActionSend], message.ParseDestination(text, message.Queue))
	}
	return u
}

func logIn(b *Broker, host, name, password string) error {
	_, err := b.authenticate(nil, credentials{user: name, password: password, address: host + ":1"})
	return err
}

func TestPermissionsCoverPatternsWhole(t *testing.T) {
	u := user(t, "shop", "orders.*", "topic:ep.>", "a.*.>")
	for text, want := range map[string]bool{
		"orders.new": true, "orders.*": true, "orders.>": false, "orders.new.eu": false, "topic:orders.new": false,
		"topic:ep": true, "topic:ep.>": true, "topic:ep.*.x.>": true, "topic:>": false, "topic:*.orders": false,
		"a.>": false, "a.b.>": true, ">": false,
	} {
		assert.Equal(t, want, u.May(engine.ActionSend, message.ParseDestination(text, message.Queue)), text)
	}
	assert.False(t, u.May(engine.ActionConsume, message.Destination{Name: "orders.new"}))
	assert.False(t, u.May(engine.ActionManage, message.Destination{Kind: message.TempQueue, Name: "reply"}))
}

func TestOnlyTheRightPasswordLogsIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		users := []User{user(t, "shop"), {Name: "device", Certificate: "device"}, {Name: AnonymousUser}}
		b := New(nil, Settings{Users: users}, slog.New(slog.NewTextHandler(&log, nil)))
		for range 2 { // before and after the password is remembered
			for _, wrong := range [][2]string{{"shop", "wrong-password"}, {"shop", ""}, {"shop-password", ""}, {"", ""}, {"device", ""}, {AnonymousUser, ""}} {
				require.ErrorIs(t, logIn(b, "host", wrong[0], wrong[1]), ErrLogin, wrong)
			}
			require.NoError(t, logIn(b, "host", "shop", "shop-password"))
		}
		assert.Contains(t, log.String(), "user=shop")
		assert.NotContains(t, log.String(), "-password")

		b.Configure(Settings{Users: users, AllowAnonymous: true})
		require.NoError(t, logIn(b, "host", "", ""))
		require.ErrorIs(t, logIn(b, "host", "shop", "wrong"), ErrLogin)
	})
}

func TestAProvenPasswordIsNotHashedAgainUntilItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shop := user(t, "shop")
		b := New(nil, Settings{Users: []User{shop}}, quiet)
		require.NoError(t, logIn(b, "host", "shop", "shop-password"))
		b.rules.Load().accounts["shop"].PasswordHash = "unusable"
		require.NoError(t, logIn(b, "host", "shop", "shop-password"))

		shop.PasswordHash = user(t, "new").PasswordHash
		b.Configure(Settings{Users: []User{shop}})
		require.ErrorIs(t, logIn(b, "host", "shop", "shop-password"), ErrLogin)
		require.NoError(t, logIn(b, "host", "shop", "new-password"))
	})
}

// The clock in a synctest bubble is simulated, so these times are exact.
func TestFailedLoginsSlowTheirSourceAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(nil, Settings{Users: []User{user(t, "shop"), user(t, "audit")}}, quiet)
		took := func(host, name, password string) time.Duration {
			started := time.Now()
			_ = logIn(b, host, name, password)
			return time.Since(started)
		}
		assert.Equal(t, firstPenalty, took("guesser", "nobody", "guess"))
		assert.Equal(t, firstPenalty, took("guesser", "shop", "guess"))
		for range 6 {
			took("guesser", "shop", "guess")
		}
		assert.Equal(t, maxPenalty, took("guesser", "shop", "guess"))
		assert.Zero(t, took("elsewhere", "shop", "shop-password"))
		assert.Zero(t, took("guesser", "audit", "audit-password"))
		assert.Positive(t, took("guesser", "shop", "shop-password"), "a right guess must not stand out")
		assert.Zero(t, took("guesser", "shop", "shop-password"))
	})
}

func TestParallelGuessesQueueAndThenAreRefusedUnseen(t *testing.T) {
	failures, now := newFailureLog(), time.Now()
	failures.record(1, now)
	turns := 0
	for range 1000 {
		if _, ok := failures.reserve(1, now); ok {
			turns++
		}
	}
	assert.Equal(t, int(maxLoginWait/firstPenalty), turns)
}

func TestFactoryIsClaimedByListenerThenNameThenUser(t *testing.T) {
	factory := func(name string, users ...string) Factory {
		return Factory{Factory: engine.Factory{Name: name}, Users: users}
	}
	r := &rules{Settings: Settings{Factories: []Factory{
		factory("a", "shop"), factory("b", "shop", "audit"), factory(DefaultFactory), factory("public"),
	}}}
	for _, c := range []struct {
		listener, host, user string
		checked              bool
		want                 string
	}{
		{"b", "a", "shop", true, "b"},
		{"", "b", "shop", true, "b"},
		{"", "broker.example", "shop", true, "a"},
		{"", DefaultFactory, "shop", true, "a"},
		{"", "", "other", true, DefaultFactory},
		{"public", "", "other", true, "public"},
		{"", "public", "other", true, ""},
		{"", "a", "audit", true, ""},
		{"a", "", "audit", true, ""},
		{"", "a", "audit", false, "a"},
		{"", "", "audit", false, "b"},
	} {
		who := &Identity{Name: c.user}
		if c.checked {
			who.user = &User{Name: c.user}
		}
		got, err := r.factoryFor(Listener{Factory: c.listener}, c.host, who)
		assert.Equal(t, c.want, got.Name, c)
		if c.want == "" {
			assert.ErrorIs(t, err, engine.ErrForbidden, c)
		}
	}
}

func TestReloadEvictsThoseWhoseRightsChanged(t *testing.T) {
	b := New(nil, Settings{Users: []User{user(t, "same", "a"), user(t, "narrowed", "a"), user(t, "removed")}}, quiet)
	var evicted []string
	for _, name := range []string{"same", "narrowed", "removed"} {
		v, err := b.Admit(Passport{Address: "host:1"}, func(error) { evicted = append(evicted, name) })
		require.NoError(t, err)
		require.NoError(t, v.Authenticate(nil, name, name+"-password"))
	}
	b.Configure(Settings{Users: []User{user(t, "same", "a"), user(t, "narrowed")}})
	assert.ElementsMatch(t, []string{"narrowed", "removed"}, evicted)
}

func TestSocketsBeyondTheLimitAreBounded(t *testing.T) {
	b := New(nil, Settings{Limits: Limits{Connections: 1}}, quiet)
	var last *Visitor
	for range 1 + surplusSockets {
		var err error
		last, err = b.Admit(Passport{Address: "host:1"}, nil)
		require.NoError(t, err)
	}
	_, _, err := last.Connect(t.Context(), Login{})
	require.ErrorIs(t, err, engine.ErrLimit)
	_, err = b.Admit(Passport{Address: "host:1"}, nil)
	require.ErrorIs(t, err, engine.ErrLimit)
	last.Leave()
	assert.Equal(t, surplusSockets, b.Connections())
}

func TestGuard(t *testing.T) {
	withUsers := Settings{Users: []User{user(t, "shop")}}
	for name, c := range map[string]struct {
		settings                       Settings
		method, host, origin, password string
		want                           int
	}{
		"local":                {Settings{}, "POST", "localhost:8161", "http://localhost:8161", "", http.StatusOK},
		"local IPv6":           {Settings{}, "GET", "[::1]", "", "", http.StatusOK},
		"rebound name":         {Settings{}, "GET", "localhost.example:8161", "", "", http.StatusForbidden},
		"write from elsewhere": {Settings{}, "POST", "127.0.0.1:8161", "http://other.example", "", http.StatusForbidden},
		"opened on purpose":    {Settings{AllowAnonymous: true}, "GET", "broker.example", "", "", http.StatusOK},
		"no login":             {withUsers, "GET", "localhost", "", "", http.StatusUnauthorized},
		"wrong password":       {withUsers, "GET", "localhost", "", "wrong", http.StatusUnauthorized},
		"login":                {withUsers, "POST", "broker.example", "", "shop-password", http.StatusOK},
		"borrowed login":       {withUsers, "POST", "broker.example", "http://other.example", "shop-password", http.StatusForbidden},
	} {
		request, response := httptest.NewRequest(c.method, "http://"+c.host+"/", nil), httptest.NewRecorder()
		request.Header.Set("Origin", c.origin)
		if c.password != "" {
			request.SetBasicAuth("shop", c.password)
		}
		New(nil, c.settings, quiet).Guard(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			assert.Equal(t, c.password == "", IdentityOf(r.Context()).IsAdmin(), name)
		})).ServeHTTP(response, request)
		assert.Equal(t, c.want, response.Code, name)
	}
	assert.False(t, IdentityOf(t.Context()).May(engine.ActionSend, message.Destination{Name: "orders"}))
}
