package node

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/redis/go-redis/v9"
)

func readLibraries(reply *redis.Cmd) map[string]string {
	libraries := map[string]string{}
	for _, entry := range array(reply.Val()) {
		library := fields(entry)
		libraries[str(library["library_name"])] = LibraryDigest(str(library["library_code"]))
	}
	return libraries
}

// LibraryDigests maps each function library's name to a digest of its code.
func (c *Conn) LibraryDigests(ctx context.Context) (map[string]string, error) {
	reply := c.do(ctx, "FUNCTION", "LIST", "WITHCODE")
	return readLibraries(reply), reply.Err()
}

// LibraryDigest stands for a function library's code.
func LibraryDigest(code string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(code))) }

// DumpLibraries reads all the node's function libraries.
func (c *Conn) DumpLibraries(ctx context.Context) (payload string, err error) {
	return c.do(ctx, "FUNCTION", "DUMP").Text()
}

// RestoreLibraries loads dumped libraries, in place of any with the same names.
func (c *Conn) RestoreLibraries(ctx context.Context, payload string) error {
	return c.do(ctx, "FUNCTION", "RESTORE", payload, "REPLACE").Err()
}

// CopyLibrariesFrom gives the node the function libraries of another.
func (c *Conn) CopyLibrariesFrom(ctx context.Context, source *Conn) error {
	payload, err := source.DumpLibraries(ctx)
	if err != nil {
		return err
	}
	return c.RestoreLibraries(ctx, payload)
}
