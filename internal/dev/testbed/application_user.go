package testbed

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ApplicationUser is the ACL user of every Application. Servers have it only once one has run.
const ApplicationUser = "application"

const (
	applicationPassword = "password-of-the-application"
	applicationRules    = "on >" + applicationPassword + " ~*app:* resetchannels &*app:* +@all -@admin -@dangerous"
	applicationLine     = "user " + ApplicationUser + " " + applicationRules
)

// admitApplication gives every server the user, and returns a router that will learn of later servers too.
func (c *Cluster) admitApplication(timeout time.Duration) *router {
	c.t.Helper()
	r := &router{timeout: timeout}
	c.routers = append(slices.DeleteFunc(c.routers, (*router).isClosed), r)
	for _, s := range c.Servers {
		s.admit(r)
	}
	return r
}

func (s *Server) admit(r *router) {
	s.t.Helper()
	if s.Standalone {
		return
	}
	if !s.hasApplicationUser && s.Running() {
		request := []any{"ACL", "SETUSER", ApplicationUser}
		for _, rule := range strings.Fields(applicationRules) {
			request = append(request, rule)
		}
		s.Do(request...)
	}
	if !s.hasApplicationUser {
		s.saveApplicationUser()
	}
	s.hasApplicationUser = true
	r.add(s)
}

// saveApplicationUser is for a server that restarts from the file that it has.
func (s *Server) saveApplicationUser() {
	s.t.Helper()
	if s.NoFile {
		return
	}
	file := filepath.Join(s.Dir, "server.conf")
	content, err := os.ReadFile(file)
	if err == nil {
		err = os.WriteFile(file, append(content, applicationLine+"\n"...), 0o600)
	}
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}
