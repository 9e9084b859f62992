//! Argon2's working memory, which the library would free without zeroizing it.

use argon2::Block;
use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;
use std::io;

/// The size of a transparent huge page on x86-64, and on AArch64 with 4 KiB pages.
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// An anonymous mapping, so that dropping it returns the memory to the kernel.
pub struct Argon2Buffer {
    map: MmapMut,
    byte_count: usize,
}

impl Argon2Buffer {
    fn new(block_count: usize) -> io::Result<Self> {
        let byte_count = block_count * Block::SIZE;
        let map = MmapMut::map_anon(byte_count.next_multiple_of(HUGE_PAGE_BYTES))?;
        // Huge pages avoid thousands of page faults. A failure only makes the first hash slower.
        let _ = map.advise(Advice::HugePage);
        Ok(Self { map, byte_count })
    }

    #[allow(unsafe_code)]
    pub fn as_blocks(&mut self) -> &mut [Block] {
        // SAFETY: a block is 128 `u64`s, for which every bit pattern is valid.
        unsafe { self.map[..self.byte_count].align_to_mut().1 }
    }

    /// The first blocks would let an attacker test a guess without paying for the hash.
    fn zeroize_blocks(&mut self) {
        self.map[..self.byte_count].fill(0);
        zeroize::optimization_barrier(&self.map[..]);
    }
}

/// Zeroized buffers that no worker is using. Mapping a new one can cost more than the hash.
pub struct BufferPool {
    block_count: usize,
    idle_buffers: Mutex<Vec<Argon2Buffer>>,
}

impl BufferPool {
    pub fn new(block_count: usize) -> Self {
        Self { block_count, idle_buffers: Mutex::default() }
    }

    /// Returns an idle buffer or a new one. Fails if `mmap` does.
    pub fn acquire_buffer(&self) -> io::Result<Argon2Buffer> {
        let idle_buffer = self.idle_buffers.lock().pop();
        idle_buffer.map_or_else(|| Argon2Buffer::new(self.block_count), Ok)
    }

    /// Zeroizes `buffer`, and retains it for reuse.
    pub fn release_buffer(&self, mut buffer: Argon2Buffer) {
        buffer.zeroize_blocks();
        self.idle_buffers.lock().push(buffer);
    }

    /// Unmaps all idle buffers but one, which serves the next isolated request.
    pub fn shrink_pool(&self) {
        self.idle_buffers.lock().truncate(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shrunk_pool_retains_one_zeroized_buffer() {
        let pool = BufferPool::new(8);
        for mut buffer in [(); 3].map(|()| pool.acquire_buffer().unwrap()) {
            buffer.map[..8 * Block::SIZE].fill(7);
            pool.release_buffer(buffer);
        }
        pool.shrink_pool();
        assert_eq!(pool.idle_buffers.lock().len(), 1);
        assert!(pool.acquire_buffer().unwrap().map.iter().all(|&byte| byte == 0));
        assert!(pool.idle_buffers.lock().is_empty());
    }
}
