package testbed

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"time"
)

// startDelayProxy forwards to a server of the bed, holding each request for delay. Connections
// that another server opens, for MIGRATE or replication, pass without it.
func startDelayProxy(t T, to string, delay time.Duration) (port int) {
	t.Helper()
	port = ReservePort(t)
	listener, err := (&net.ListenConfig{}).Listen(context.Background(), "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(client, to, delay)
		}
	}()
	return port
}

var fromServer = regexp.MustCompile(`^\*\d+\r\n\$\d+\r\n(SELECT|PING|AUTH)\r\n`)

func forward(client net.Conn, to string, delay time.Duration) {
	defer func() { _ = client.Close() }()
	server, err := (&net.Dialer{}).DialContext(context.Background(), "tcp", to)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 1024)
	defer close(inFlight)
	go func() {
		for c := range inFlight {
			time.Sleep(time.Until(c.due))
			_, _ = server.Write(c.data)
		}
		_ = server.Close()
	}()
	buffer := make([]byte, 64<<10)
	for first := true; ; first = false {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		if first && fromServer.Match(buffer[:n]) {
			_, _ = server.Write(buffer[:n])
			_, _ = io.Copy(server, client)
			return
		}
		inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
