package e2e

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ctl/ctl/internal/dev/testbed"
)

// fullPipe is a pipe that has been shown to take no more.
func fullPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	for written := 0; ; written++ {
		must(t, writer.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		if n, err := writer.Write(make([]byte, 1<<20)); n == 0 && written > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
			return reader, writer
		}
	}
}

// ends waits for a process that must end without its output being read.
func (p *process) ends() outcome {
	p.t.Helper()
	hung := time.AfterFunc(20*time.Second, func() { _ = p.Process.Kill() })
	defer hung.Stop()
	return p.wait()
}

func listingLine(n int, role, rest string) string {
	primary := "-"
	if role == "slave" {
		primary = fmt.Sprintf("%040x", 1)
	}
	return fmt.Sprintf("%040x 10.0.%d.%d:6379@16379 %s %s 0 0 %d connected %s\n", n, n/256, n%256, role, primary, n, rest)
}

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func smallListing(t *testing.T) string {
	return saved(t, listingLine(1, "master", "0-99")+listingLine(2, "master", "100-199")+listingLine(3, "master", "200-16383"))
}

func TestBlockedOutputDoesNotHoldAMove(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(50), 5)
	reader, writer := fullPipe(t)
	p := newProcess(t, x.reshard(x.b, "0-49")...)
	p.Stdout, p.Stderr = writer, writer
	p.start()
	must(t, writer.Close())
	testbed.Until(t, "the slots move", func() bool { return x.a.Slots().String() == "50-199" })
	printed, err := io.ReadAll(reader)
	must(t, err)
	p.wait().exits(0)
	if plan, done := strings.Index(string(printed), "to move"), strings.Index(string(printed), "Done: "); plan < 0 || done < plan {
		t.Fatalf("the result is not whole and in order: %s", strings.Trim(string(printed), "\x00"))
	}
	x.RequireIntact(data...)
}

func TestBlockedOutputDoesNotDelayASignal(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA, 20)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		before := x.b.Slots().Len()
		_, writer := fullPipe(t)
		p := newProcess(t, x.reshard(x.b, "0-199", "--engine", "classic", "--limit-keys", "100")...)
		p.Stdout, p.Stderr = writer, writer
		p.start()
		testbed.Until(t, "slots move", func() bool { return x.b.Slots().Len() > before })
		p.signal(signal)
		p.ends().exits(128 + int(signal))
		x.Settle()
		x.RequireIntact(data...)
	}
}

func TestSignalEndsTheWaitForTheResult(t *testing.T) {
	t.Parallel()
	plan := filepath.Join(t.TempDir(), "plan.json")
	p := newProcess(t, "rebalance", "--topology", smallListing(t), "--save-plan", plan, "--json")
	_, p.Stdout = fullPipe(t)
	p.start()
	testbed.Until(t, "the plan is saved", func() bool { _, err := os.Stat(plan); return err == nil })
	p.signal(syscall.SIGHUP)
	p.ends().exits(129)
}

func TestFailedWriteOfTheResult(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = full.Close() }()
	x := newTrio(t, testbed.Shape{})
	data := x.Fill(slotsOfA.Head(50), 5)
	for _, args := range [][]string{
		{"--help"}, {"--version"}, {"help", "fix"}, {"completion", "bash"}, {"keyslot", "a"}, {"keyslot", "a", "--json"},
		{"--cluster", "info", x.Addr()}, x.reshard(x.b, "0-49"),
	} {
		p := newProcess(t, args...)
		p.Stdout = full
		p.start().wait().exits(1, "cannot write the result", "no space left")
	}
	equal(t, "the slots of a", x.a.Slots().String(), "50-199")
	x.RequireIntact(data...)
}

func TestNoPasswordIsPrinted(t *testing.T) {
	t.Parallel()
	x := newTrio(t, testbed.Shape{})
	listing := smallListing(t)
	// Every part of each password has the letters that the test looks for.
	for _, password := range []string{"zq", strings.Repeat("zq7", 60), `zq1,zq2=zq3,zq4`, "zq1 'zq2\"  zq3@zq4//zq5#\\zq6\n\x01zq7é%", "zq=1,zq" + strings.Repeat("zq", 60)} {
		url := "redis://ops:" + password + "@" + x.Addr()
		lines := [][]string{
			{"--password=" + password}, {"check", "--password", password}, {"check", "--askpass=" + password}, {"check", "--pass:" + password},
			{"check", "--user", "--pass", password}, {"import", "--from-pass", password}, {"check", "--topology", listing, "--zone", "10.0.0.1=" + url},
			{"info", "--topology", listing, "--zone", "10.0.0.1=" + url}, {"call", x.Addr(), "nosuch", url}, {"keyslot", url, "a"},
			{"backup", x.Addr(), url, "--simulate"}, {"call", x.Addr(), "--simulate", url},
		}
		for _, word := range []string{url, "redis://" + password + "@" + x.Addr(), "ops:" + password + "@" + x.Addr(), "-p" + password, "-a" + password, "--pass=" + password} {
			lines = append(lines, []string{word}, []string{"--cluster", word}, []string{"help", word}, []string{"apply", word},
				[]string{"del-node", x.Addr(), word}, []string{"set-timeout", x.Addr(), word}, []string{"failover", x.Addr(), "--evacuate", word},
				[]string{"check", "--topology", word}, []string{"check", "--topology", listing, "--zone", word})
			for _, flag := range []string{"--weight", "--threshold", "--engine", "--save-plan"} {
				lines = append(lines, []string{"rebalance", "--topology", listing, flag, word + "/x=1"})
			}
			for _, flag := range []string{"--to", "--from", "--range", "--slots"} {
				lines = append(lines, []string{"reshard", "--topology", listing, "--to", "10.0.0.1:6379", "--slots", "1", flag, word})
			}
		}
		for _, args := range lines {
			for _, form := range [][]string{nil, {"--json"}} {
				o := ctl(t, append(args, form...)...)
				if strings.Contains(strings.ToLower(o.stdout+o.stderr), "zq") {
					t.Errorf("the password is in %.600s", o)
				}
			}
		}
	}
}

func TestShortPasswordsLeaveOutputAlone(t *testing.T) {
	t.Parallel()
	listing := smallListing(t)
	for _, args := range [][]string{{"check", "--json"}, {"check"}, {"info"}, {"rebalance", "--json"}} {
		args = append(args, "--topology", listing)
		want := ctl(t, args...).exits(0).stdout
		for _, password := range []string{"0", "a", `"`, "6379", "10.0.0.1", "00000000", "primary", "no-replica", "version"} {
			equal(t, "with -a "+password, ctl(t, append(args, "-a", password)...).stdout, want)
			equal(t, "with -a"+password, ctl(t, append(args, "-a"+password)...).stdout, want)
		}
	}
}

func TestSavePlanKeepsWhatWasThere(t *testing.T) {
	t.Parallel()
	dir, save := t.TempDir(), "ctl rebalance --topology "+smallListing(t)+" --save-plan "
	shell(t, dir, "echo earlier > plan; ulimit -f 0; "+save+"plan").exits(2, "file too large")
	equal(t, "the folder and the file", shell(t, dir, "ls -A; cat plan").stdout, "plan\nearlier\n")
	for _, script := range []string{
		"ln -s plan link; " + save + "link; test -L link; cat plan",
		"ln -s new dangling; " + save + "dangling; test -L dangling; cat new",
		"mkfifo fifo; cat fifo & " + save + "fifo >/dev/null; wait; test -p fifo",
		save + "/dev/stdout | cat",
		save + "/dev/stdout > out; grep -q PRIMARY out; grep -q Simulated out; cat out",
		"exec 3>held 4<held; " + save + "/dev/fd/3; cat <&4",
	} {
		shell(t, dir, script).exits(0, `"slots_after"`)
	}
}

// measured runs ctl, and kills it past a gibibyte. Its peak comes from /proc, because rusage
// starts from the size of the parent.
func measured(t *testing.T, binary string, args ...string) (o outcome, peak int) {
	t.Helper()
	p := newProcess(t, args...)
	p.Path = binary
	p.start()
	ended := make(chan outcome)
	go func() { ended <- p.wait() }()
	for {
		select {
		case o := <-ended:
			return o, peak
		case <-time.After(2 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)) // it may just have ended
		_, figure, _ := strings.Cut(string(status), "VmHWM:")
		var kibibytes int
		_, _ = fmt.Sscan(figure, &kibibytes)
		if peak = max(peak, kibibytes<<10); peak > 1<<30 {
			_ = p.Process.Kill()
		}
	}
}

func TestMemoryFollowsTheInput(t *testing.T) {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	// This binary may have the race detector, which multiplies memory.
	binary := filepath.Join(t.TempDir(), "ctl")
	shell(t, "../../..", "go build -o "+binary+" ./cmd/ctl").exits(0)
	lines := func(count int, line func(n int) string) string {
		var b strings.Builder
		for n := 1; n <= count; n++ {
			b.WriteString(line(n))
		}
		return b.String()
	}
	claimsAll := func(n int) string { return listingLine(n, "master", "0-16383") }
	everyOther := lines(8192, func(n int) string { return fmt.Sprint(2*n-1, " ") })
	marks := lines(16000, func(n int) string { return fmt.Sprintf("[%d->-%040x] ", n, n+100) })
	crowdedShard := func(n int) string {
		line := listingLine(n, map[bool]string{true: "master", false: "slave"}[n <= 2500], fmt.Sprint(n))
		return strings.Replace(line, " 10.0.", " "+strings.Repeat("h", 200), 1)
	}
	const refused = "the limit of"
	for name, c := range map[string]struct{ listing, plan, says string }{
		"1,000 claim every slot":  {listing: lines(1000, claimsAll), says: "double-owner"},
		"5,000 claim every slot":  {listing: lines(5000, claimsAll), says: "double-owner"},
		"75,000 claim every slot": {listing: lines(75000, claimsAll), says: refused},
		"scattered claims":        {listing: lines(180, func(n int) string { return listingLine(n, "master", everyOther) }), says: "double-owner"},
		"marks":                   {listing: lines(10, func(n int) string { return listingLine(n, "master", marks) }), says: refused},
		"flags":                   {listing: listingLine(1, "master"+strings.Repeat(",", 8e6), ""), says: refused},
		"a crowded shard":         {listing: lines(5000, crowdedShard)},
		"a plan of empty nodes":   {plan: `{"version":1,"nodes":[` + strings.Repeat("{},", 27e5) + `{}]}`, says: refused},
	} {
		t.Run(name, func(t *testing.T) {
			commands := [][]string{{"apply", saved(t, c.plan)}}
			if c.listing != "" {
				from := "--topology=" + saved(t, c.listing)
				commands = [][]string{{"check", from, "--json"}, {"info", from}, {"rebalance", from}, {"reshard", from, "--to", fmt.Sprintf("%040x", 1), "--slots", "1"}}
			}
			for i, args := range commands {
				const most = 256 << 20
				o, used := measured(t, binary, args...)
				if used > most || o.code < 0 {
					t.Fatalf("%s took %d MiB, and exited %d", args[0], used>>20, o.code)
				}
				if i == 0 && !strings.Contains(o.stdout+o.stderr, c.says) {
					t.Fatalf("want %q from %.500s", c.says, o)
				}
			}
		})
	}
}
