package cluster

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"

	"dibs/store"
	"dibs/store/kv"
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
	Cluster string    `json:"cluster,omitempty"` // as in Status; the first release left it out
	Version string    `json:"version"`           // of the program that took it
	Format  int       `json:"format"`
	Index   uint64    `json:"index"`
	Size    int64     `json:"size"` // of the store, before compression
	// Unconfirmed means that the node could not reach a leader, so the cluster may
	// have held newer data than this.
	Unconfirmed bool `json:"unconfirmed"`

	// These come from reading the store, so Take leaves them empty.
	Summary store.Summary `json:"-"`
	Hash    string        `json:"-"`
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
	if err := kv.CheckFile(path); err != nil {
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

// PeekBackup reads what a backup's header says, and checks nothing that follows.
func PeekBackup(r io.Reader) (BackupInfo, error) {
	info, err := readHeader(bufio.NewReaderSize(r, backupBuffer))
	if err != nil {
		return info, fmt.Errorf("%w: %w", ErrBadBackup, err)
	}
	return info, nil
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
