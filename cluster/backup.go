package cluster

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"dibs/store"
)

// A backup file is a line that names its version, a line of JSON, the store's file
// in gzip, and the SHA-256 of all that came before.
const (
	backupMagic   = "dibs backup %d\n"
	backupVersion = 1
	// backupBuffer also bounds the two lines.
	backupBuffer = 64 << 10
)

// BackupInfo says what a backup holds.
type BackupInfo struct {
	Taken   time.Time `json:"taken"`
	Node    string    `json:"node"`
	Version string    `json:"version"` // of the program that took it
	Format  int       `json:"format"`
	Index   uint64    `json:"index"`
	Size    int64     `json:"size"` // of the store, before compression
	// Unconfirmed means that the node could not reach a leader, so the cluster may
	// have held newer data than this.
	Unconfirmed bool `json:"unconfirmed"`

	// These come from reading the store, so Backup leaves them empty.
	Summary store.Summary `json:"-"`
	Hash    string        `json:"-"`
}

// Backup writes a backup of this node's store, which holds everything committed
// before the call. Without a leader it still writes one, marked Unconfirmed. It
// needs room in the data folder for a second copy of the store, and writes nothing
// to w until that copy is made.
func (c *Cluster) Backup(ctx context.Context, w io.Writer) (BackupInfo, error) {
	info := BackupInfo{Node: c.self.Name, Version: c.version}
	syncCtx, cancel := context.WithTimeout(ctx, 3*time.Second)
	info.Unconfirmed = c.Sync(syncCtx) != nil
	cancel()
	if c.machine.applied() == 0 {
		return info, refuse("this node holds nothing to back up: it has not been part of a cluster yet")
	}

	spool, err := newScratch(c.disk.dir)
	if err != nil {
		return info, fmt.Errorf("begin a backup: %w", err)
	}
	defer spool.discard()
	if err := c.spool(ctx, spool, &info); err != nil {
		return info, err
	}
	// Restore would refuse a damaged copy, and by then it may have displaced the good ones.
	if err := store.CheckFile(spool.path()); err != nil {
		return info, fmt.Errorf("check the copy of this node's store: %w", err)
	}
	return info, writeBackup(w, info, &paced{ctx: ctx, from: io.NewSectionReader(spool.file, 0, info.Size)})
}

// spool copies the store at the disk's speed. Compressing it or waiting for a
// client inside the read transaction would make the store's file grow meanwhile.
func (c *Cluster) spool(ctx context.Context, to *scratch, info *BackupInfo) error {
	snapshot, err := c.Store().Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info.Taken, info.Index, info.Size = time.Now().UTC(), snapshot.Position.Index, snapshot.Size
	err = snapshot.View(func(tx *store.Tx) error {
		info.Format = tx.Format()
		return needRoom(c.disk.dir, snapshot.Size)
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { to.file.Close() })()
	if _, err := snapshot.WriteTo(to); err != nil {
		return fmt.Errorf("copy the store: %w", errors.Join(ctx.Err(), err))
	}
	return nil
}

// paced makes whoever reads it rest for as long as they work, so that compression
// leaves even a small machine's processors to the presses.
type paced struct {
	ctx    context.Context
	from   io.Reader
	rested time.Time
}

func (p *paced) Read(b []byte) (int, error) {
	if worked := time.Since(p.rested); worked > time.Millisecond {
		// A longer gap was spent waiting for the client.
		if !sleep(p.ctx, min(worked, 2*time.Millisecond)) {
			return 0, p.ctx.Err()
		}
		p.rested = time.Now()
	}
	return p.from.Read(b)
}

func writeBackup(w io.Writer, info BackupInfo, contents io.Reader) error {
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, sum), backupBuffer)
	fmt.Fprintf(out, backupMagic, backupVersion)
	if err := json.NewEncoder(out).Encode(info); err != nil {
		return err
	}
	packed, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return err
	}
	if _, err := io.Copy(packed, contents); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	if err := errors.Join(packed.Close(), out.Flush()); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// VerifyBackup checks a backup's checksum and structure, and says what it holds.
// It unpacks it into dir (the system's temporary folder if empty) and cleans up.
func VerifyBackup(r io.Reader, dir string) (BackupInfo, error) {
	if dir == "" {
		dir = os.TempDir()
	}
	file, err := newScratch(dir)
	if err != nil {
		return BackupInfo{}, fmt.Errorf("make room to unpack the backup: %w", err)
	}
	defer file.discard()
	st, info, err := openBackup(r, file)
	if err != nil {
		return info, err
	}
	return info, st.Close()
}

// openBackup unpacks a backup into a file, checks it and opens it.
func openBackup(r io.Reader, file *scratch) (*store.Store, BackupInfo, error) {
	info, err := unpack(r, file)
	if err != nil {
		return nil, info, err
	}
	st, err := openChecked(file.path())
	if err != nil {
		return nil, info, fmt.Errorf("%w: %w", ErrBadBackup, err)
	}
	err = st.View(func(tx *store.Tx) error {
		info.Format, info.Summary, info.Hash = tx.Format(), tx.Summary(), tx.Hash()
		if tx.Position().Index != info.Index {
			return errors.New("its contents are not what its header describes")
		}
		return nil
	})
	if err != nil {
		return nil, info, errors.Join(fmt.Errorf("%w: %w", ErrBadBackup, err), st.Close())
	}
	return st, info, nil
}

func openChecked(path string) (*store.Store, error) {
	if err := store.CheckFile(path); err != nil {
		return nil, err
	}
	return store.Open(path)
}

func unpack(r io.Reader, file *scratch) (BackupInfo, error) {
	sum := sha256.New()
	whole := bufio.NewReaderSize(r, backupBuffer)
	body := bufio.NewReaderSize(io.TeeReader(beforeChecksum{whole}, sum), backupBuffer)
	info, err := readHeader(body)
	if err != nil {
		return info, fmt.Errorf("%w: %w", ErrBadBackup, err)
	}
	if err := needRoom(file.dir(), info.Size); err != nil {
		return info, err
	}
	var size int64
	contents, err := gzip.NewReader(body)
	if err == nil {
		size, err = io.Copy(file, io.LimitReader(contents, info.Size+1))
	}
	if file.failed != nil {
		return info, fmt.Errorf("unpack the backup: %w", file.failed)
	}
	if err != nil {
		return info, fmt.Errorf("%w: the file is cut short or altered: %w", ErrBadBackup, err)
	}
	if recorded, _ := whole.Peek(sha256.Size); size != info.Size || !bytes.Equal(recorded, sum.Sum(nil)) {
		return info, fmt.Errorf("%w: its checksum does not match, so the file is cut short or altered", ErrBadBackup)
	}
	return info, file.finish()
}

func readHeader(r *bufio.Reader) (info BackupInfo, err error) {
	var version int
	line, _ := r.ReadSlice('\n') // Whatever went wrong, the line will not scan.
	if _, err := fmt.Sscanf(string(line), backupMagic, &version); err != nil {
		return info, errors.New("the file was not written by dibs backup")
	}
	if version != backupVersion {
		return info, fmt.Errorf("it has version %d and this release reads version %d; install a newer dibs", version, backupVersion)
	}
	if line, err = r.ReadSlice('\n'); err != nil || json.Unmarshal(line, &info) != nil || info.Size <= 0 {
		return info, errors.New("its header is cut short or altered")
	}
	if info.Format > store.Format {
		return info, fmt.Errorf("its data has format %d and this release knows only up to %d; install a newer dibs", info.Format, store.Format)
	}
	return info, nil
}

// beforeChecksum reads all of a stream but its checksum, which it leaves buffered.
type beforeChecksum struct{ *bufio.Reader }

func (b beforeChecksum) Read(p []byte) (int, error) {
	if _, err := b.Peek(sha256.Size + 1); err != nil {
		return 0, err
	}
	return b.Reader.Read(p[:min(len(p), b.Buffered()-sha256.Size)])
}
