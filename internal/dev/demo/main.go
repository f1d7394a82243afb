// Command demo runs ctl's main job on local servers: create, add a primary, rebalance by weight.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/ctl/ctl/internal/dev/testbed"
	"github.com/ctl/ctl/internal/model/text"
)

func main() {
	if err := testbed.Within(func(t *testbed.Scope) { demo(t, os.Args[1]) }); err != nil {
		log.Fatal(err)
	}
}

func demo(t *testbed.Scope, binary string) {
	ctl := func(args ...string) {
		fmt.Printf("\n$ ctl %s\n", strings.Join(args, " "))
		command := exec.CommandContext(context.Background(), binary, args...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		if err := command.Run(); err != nil {
			t.Fatalf("ctl %s: %v", args[0], err)
		}
	}
	build := testbed.DefaultBuild(t)
	fmt.Printf("Starting four %s servers on loopback.\n", build)
	cluster := testbed.StartAll(t, testbed.Config{Build: build}, 4)
	addrs := cluster.Addrs()
	ctl("create", addrs[0], addrs[1], addrs[2], "--yes")

	data := cluster.Load(testbed.Strings{Prefix: "key:", Count: 200_000, Size: 100})
	fmt.Printf("\nLoaded %s. A client keeps writing from here on.\n", text.Count(data.Count, "key"))
	writer := cluster.Write(testbed.Workload{})
	ctl("add-node", addrs[3], addrs[0], "--yes")
	ctl("rebalance", addrs[0], "--weight", addrs[3]+"=2", "--yes")
	ctl("info", addrs[0])

	writer.Verify()
	cluster.RequireIntact(data)
	fmt.Printf("\nRead back all %s, and the client's %s. Nothing was lost.\n", text.Count(data.Count, "key"), text.Count(writer.Acknowledged, "acknowledged write"))
}
