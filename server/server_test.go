package server_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/tidings-mq/tidings"
	"github.com/tidings-mq/tidings/server"
	"github.com/tidings-mq/tidings/tidingstest"
)

const patience = time.Minute

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func dial(t *testing.T, dialer tidings.Dialer, url string) *tidings.Conn {
	t.Helper()
	conn, err := dialer.Dial(patient(t), url)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func send(t *testing.T, conn *tidings.Conn, queue, text string) error {
	return conn.Send(patient(t), tidings.Queue(queue), tidings.Text(text))
}

func receive(t *testing.T, conn *tidings.Conn, queue string, want ...string) {
	t.Helper()
	consume(t, conn, tidings.Subscription{From: tidings.Queue(queue)}, want...)
}

func consume(t *testing.T, conn *tidings.Conn, from tidings.Subscription, want ...string) {
	t.Helper()
	consumer, err := conn.Subscribe(patient(t), from)
	require.NoError(t, err)
	for _, text := range want {
		delivery, err := consumer.Receive(patient(t))
		require.NoError(t, err)
		require.Equal(t, text, string(delivery.Body))
		delivery.Ack()
	}
	require.NoError(t, consumer.Close())
}

func get(t *testing.T, url string) (status int, body string) {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

// password is the YAML for a user whose password is "secret".
func password(t *testing.T) string {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(t, err)
	return "password-hash: " + string(hash)
}

func reload(t *testing.T, b *tidingstest.Broker, yaml string) error {
	c, err := server.ParseConfig(yaml)
	require.NoError(t, err)
	return b.Server().Reload(c)
}

func TestHealthNeedsNoLoginButAllElseDoes(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("users: {shop: {"+password(t)+"}}"))
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/": 401, "/metrics": 401, "/api/v1/queues": 401} {
		status, _ := get(t, "http://"+b.HTTP+path)
		assert.Equal(t, want, status, path)
	}
}

func TestDataDirectoryIsPrivateAndHasOneBroker(t *testing.T) {
	b := tidingstest.Start(t)
	info, err := os.Stat(b.Data)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	_, err = server.Start(server.LocalConfig(b.Data), server.Options{})
	assert.ErrorContains(t, err, b.Data)
}

func TestBusyPortIsNamedAndLeavesNothingOpen(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	c := server.LocalConfig(t.TempDir())
	c.SetListen(server.STOMP, busy.Addr().String())
	_, err = server.Start(c, server.Options{})
	require.ErrorContains(t, err, "the stomp listener")

	c.SetListen(server.STOMP, "off")
	s, err := server.Start(c, server.Options{})
	require.NoError(t, err)
	assert.Empty(t, s.Address(server.STOMP))
	require.NoError(t, s.Close())
	assert.Error(t, s.Ready())
}

func TestMessagesOutlastARestart(t *testing.T) {
	b := tidingstest.Start(t)
	conn := dial(t, tidings.Dialer{}, b.URL)
	require.NoError(t, send(t, conn, "orders", "kept"))
	b.Restart()
	receive(t, conn, "orders", "kept")
}

func TestReloadKeepsMessagesAndIgnoresABadFile(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("subscriptions: {audit: {topic: events}}\nroutes: [{from: in, to: 'topic:events'}]"))
	conn := dial(t, tidings.Dialer{}, b.URL)
	require.Error(t, reload(t, b, "routes: [{from: in, to: out}, {from: out, to: in}]"))
	require.NoError(t, send(t, conn, "in", "before"))
	require.NoError(t, reload(t, b, "routes: [{from: in, to: out}]"))
	require.NoError(t, send(t, conn, "in", "after"))
	receive(t, conn, "out", "after")
	consume(t, conn, tidings.Subscription{From: tidings.Topic("events"), Name: "audit", Durable: true, Shared: true}, "before")
}

func TestPermissionsHoldForEveryWayOfNaming(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config(`
queues: {shop.orders: {}, payroll: {}}
users: {shop: {`+password(t)+`, send: ["shop.>"], consume: ["shop.>"]}}`))
	for _, stranger := range []tidings.Dialer{{}, {User: "nobody", Password: "secret"}} {
		_, err := stranger.Dial(patient(t), b.URL)
		require.ErrorIs(t, err, tidings.ErrForbidden)
	}

	conn := dial(t, tidings.Dialer{User: "shop", Password: "secret"}, b.URL)
	for _, queue := range []string{"payroll", "shop.orders,payroll", "shop.uncreated"} {
		require.ErrorIs(t, send(t, conn, queue, "refused"), tidings.ErrForbidden, queue)
		_, err := conn.Subscribe(patient(t), tidings.Subscription{From: tidings.Queue(queue)})
		require.ErrorIs(t, err, tidings.ErrForbidden, queue)
	}
	require.NoError(t, send(t, conn, "shop.orders", "allowed"))
	receive(t, conn, "shop.orders", "allowed")
}

func TestFactoryServesOnlyItsUsers(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config(`
users: {shop: {`+password(t)+`}, other: {`+password(t)+`}}
factories: {shops: {users: [shop], share: {durable: always}, listen: {amqp: "127.0.0.1:0"}}}`))
	ownListener := "amqp://" + b.Server().FactoryAddress("shops", server.AMQP)
	for _, url := range []string{b.URL, ownListener} { // sharing waives the uniqueness of the client id
		dial(t, tidings.Dialer{User: "shop", Password: "secret", ClientID: "till"}, url)
	}
	_, err := tidings.Dialer{User: "other", Password: "secret", Factory: "shops"}.Dial(patient(t), b.URL)
	require.ErrorContains(t, err, "factories.shops.users")
	_, err = tidings.Dialer{User: "other", Password: "secret"}.Dial(patient(t), ownListener)
	require.ErrorContains(t, err, "factories.shops.users")
}

func TestAReloadCannotRemoveAllUsers(t *testing.T) {
	b := tidingstest.Start(t, tidingstest.Config("users: {shop: {"+password(t)+"}}"))
	require.ErrorContains(t, reload(t, b, ""), "no users")
	status, _ := get(t, "http://"+b.HTTP+"/api/v1/queues")
	assert.Equal(t, http.StatusUnauthorized, status)
}

func TestHTTPHoldsOnlyStrangersToTheLoginTimeout(t *testing.T) {
	t.Parallel()
	b := tidingstest.Start(t, tidingstest.Config("limits: {login-timeout: 1s}\nusers: {shop: {admin: true, "+password(t)+"}}"))
	begin := func(request string) net.Conn {
		conn := dialSTOMPAt(t, b.HTTP).conn
		_, err := io.WriteString(conn, request+"Host: localhost\r\n\r\n")
		require.NoError(t, err)
		return conn
	}
	web, _, err := websocket.Dial(patient(t), "ws://"+b.HTTP+"/stomp", nil) //nolint:bodyclose // The library closes it.
	require.NoError(t, err)
	stream := websocket.NetConn(patient(t), web, websocket.MessageText)
	defer stream.Close()
	stomp := &stompClient{t, stream, bufio.NewReader(stream)}
	require.Contains(t, stomp.ask("CONNECT\naccept-version:1.2\nlogin:shop\npasscode:secret\n\n"), "CONNECTED")
	const draft = `{"destination":"q"}`
	user := begin(fmt.Sprintf("POST /api/v1/messages HTTP/1.1\r\nAuthorization: Basic %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n",
		base64.StdEncoding.EncodeToString([]byte("shop:secret")), len(draft)))

	for _, stranger := range []net.Conn{
		begin("POST /api/v1/messages HTTP/1.1\r\nContent-Length: 10\r\n"),
		begin("GET /healthz HTTP/1.1\r\nContent-Length: 10\r\n"),
		begin("GET / HTTP/1.1\r\n"),
	} {
		_, err := io.ReadAll(stranger)
		require.NoError(t, err)
	}

	assert.Contains(t, stomp.ask("SEND\ndestination:/queue/q\nreceipt:1\n\n"), "RECEIPT")
	_, err = io.WriteString(user, draft)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(user), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.False(t, response.Close)
}
