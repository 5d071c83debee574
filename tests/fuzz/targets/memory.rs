//! Inputs are a few KiB long, so memory past this cap was allocated by a length that the input merely claimed.

#[global_allocator]
static ALLOCATOR: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 32 << 20);
