package stream

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/orchestrator/orchestrator/internal/testkit"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// obeying does what the body of each request says, and counts them.
type obeying struct{ requests atomic.Int32 }

func (o *obeying) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	order, _ := io.ReadAll(r.Body)
	o.requests.Add(1)
	switch string(order) {
	case "drop":
		panic(http.ErrAbortHandler)
	case "refuse":
		http.Error(w, "busy", http.StatusTooManyRequests)
		return
	case "garble":
		fmt.Fprint(w, "data: ?\n\n")
	case "close":
		w.Header().Set("Connection", "close")
	case "compress":
		w.Header().Set("Content-Encoding", "br")
	}
	fmt.Fprint(w, `data: {"choices": [{"text": "x", "finish_reason": "stop"}]}`+"\n\ndata: [DONE]\n\n")
	_ = http.NewResponseController(w).Flush()
}

func reusingClient(t *testing.T, server *httptest.Server) *Client {
	t.Cleanup(server.Close)
	address, err := url.Parse(server.URL)
	Must(t, err)
	client := &Client{
		URL: address, Timeout: time.Minute, Reuse: true,
		TLS: server.Client().Transport.(*http.Transport).TLSClientConfig,
	}
	t.Cleanup(client.CloseIdle)
	return client
}

func sendOrder(client *Client, conn *Conn, order string) *pb.Row {
	row := &pb.Row{}
	conn.Send(client.Post(Outgoing{Path: "/", Body: [][]byte{[]byte(order)}}), row)
	return row
}

// keepFresh stops the clock of the idle connections, which busy cores could otherwise run out.
func keepFresh(client *Client) {
	for i := range client.idle.waiting {
		client.idle.waiting[i].idleSince = time.Now().Add(time.Hour)
	}
}

func TestWhichConnectionsAreReusedAndThatNoRequestIsSentTwice(t *testing.T) {
	for orders, want := range map[string]string{
		"answer answer answer": "new reused reused",
		"refuse answer":        "new! reused",
		"close answer":         "new new",
		"garble answer":        "new! new",
		"compress answer":      "new! new",
		"answer drop answer":   "new reused! new",
	} {
		for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
			server := &obeying{}
			client := reusingClient(t, start(server))
			var got []string
			for order := range strings.FieldsSeq(orders) {
				keepFresh(client)
				row := sendOrder(client, client.Connect(t.Context()), order)
				word := map[bool]string{false: "new", true: "reused"}[row.ReusedConnection]
				got = append(got, word+map[bool]string{false: "!"}[row.Ok])
				Says(t, row.Error, map[string]string{"drop": "connections: fresh", "compress": "with br"}[order])
			}
			Equal(t, orders, strings.Join(got, " "), want)
			Equal(t, orders+": requests that arrived", int(server.requests.Load()), len(got))
		}
	}
}

func TestAConnectionThatIsLostWhileItWaitsIsReplacedBeforeTheSend(t *testing.T) {
	for name, lose := range map[string]func(*httptest.Server, *Conn){
		"closed": func(server *httptest.Server, conn *Conn) {
			server.CloseClientConnections()
			Await(t, "the close arrives", func() bool { return !conn.socket.silent() })
		},
		"too old": func(_ *httptest.Server, conn *Conn) { conn.socket.idleSince = time.Now().Add(-maxIdle) },
	} {
		server := httptest.NewServer(&obeying{})
		client := reusingClient(t, server)
		sendOrder(client, client.Connect(t.Context()), "answer")
		keepFresh(client)
		conn := client.Connect(t.Context())
		Equal(t, name+": it had been kept", conn.socket.reused(), true)
		lose(server, conn)
		row := sendOrder(client, conn, "answer")
		Equal(t, name+": error", row.Error, "")
		Equal(t, name+": reused", row.ReusedConnection, false)
	}
}
