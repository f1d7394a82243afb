package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/rdb"
	"github.com/ctl/ctl/internal/model/slot"
	"github.com/ctl/ctl/internal/model/text"
)

// source is a case's incoming data in the three forms that the tools take.
type source struct {
	server   *testbed.Server            // standalone, with an RDB file
	commands map[*testbed.Server]string // a file of RESTORE commands for each primary
}

// loading fills a cluster. The floor is ready-made commands, sent to all primaries at once.
func loading(name string, shape testbed.Shape, data []family, cli string) benchCase {
	s := &source{commands: map[*testbed.Server]string{}}
	tools := []tool{
		{ownName, func(t testbed.T, c *testbed.Cluster) cost {
			return runProcess(t, *ctlBinary, "restore", c.Addr(), filepath.Join(s.server.Dir, "dump.rdb"), "--yes")
		}},
		{"ctl import", func(t testbed.T, c *testbed.Cluster) cost {
			return runProcess(t, *ctlBinary, "import", c.Addr(), "--from", s.server.Addr(), "--yes")
		}},
		{"redis-cli --pipe", func(t testbed.T, _ *testbed.Cluster) cost {
			script := ""
			for primary, file := range s.commands {
				script += text.Shell(cli, "-h", primary.Host, "-p", strconv.Itoa(primary.Port), "--pipe") + " < " + text.Shell(file) + " & "
			}
			runProcess(t, "sh", "-c", script+"wait") // the keys are counted afterwards
			return cost{}
		}},
	}
	return benchCase{name: name, shape: shape, incoming: data, source: s, contests: []contest{{tools: tools}}}
}

// prepare returns the number of keys.
func (s *source) prepare(b *bed, c benchCase) (keys int) {
	s.server = testbed.Start(b.t, testbed.Config{Build: c.shape.Build, Standalone: true})
	w, err := dial(s.server.Direct())
	b.must(err)
	defer w.close()
	w.send("CLIENT", "REPLY", "OFF")
	for _, f := range c.incoming {
		for i := range f.count {
			f.write(w, f.key(i), i)
		}
		keys += f.count
	}
	w.send("CLIENT", "REPLY", "ON")
	b.must(w.acknowledge(1))
	s.server.Do("SAVE")
	s.writeCommands(b)
	return keys
}

func (s *source) writeCommands(b *bed) {
	owners, writers := b.owners(), map[*testbed.Server]*bufio.Writer{}
	for _, primary := range b.cluster.Primaries() {
		s.commands[primary] = filepath.Join(b.t.TempDir(), "commands")
		file, err := os.Create(s.commands[primary])
		b.must(err)
		writers[primary] = bufio.NewWriter(file)
		defer func() { b.must(errors.Join(writers[primary].Flush(), file.Close())) }()
	}
	snapshot, err := os.ReadFile(filepath.Join(s.server.Dir, "dump.rdb"))
	b.must(err)
	reader, err := rdb.NewReader(bytes.NewReader(snapshot), int64(len(snapshot)))
	b.must(err)
	for {
		e, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		b.must(err)
		_, err = fmt.Fprintf(writers[owners[slot.ForKey(e.Key)]], "*4\r\n$7\r\nRESTORE\r\n$%d\r\n%s\r\n$1\r\n0\r\n$%d\r\n%s\r\n", len(e.Key), e.Key, len(e.Payload), e.Payload)
		b.must(err)
	}
}
