//! Framing, and the deadline of a stream.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::assert_matches;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use zipf_proto::{
    ChangeKind, CheckRequest, DeadlineStream, FrameError, MAX_REQUEST_BYTES, Password, Request,
    read_frame, write_frame,
};

fn create_check(account: &[u8], password: &[u8]) -> CheckRequest {
    let check = CheckRequest::new(account, account, ChangeKind::Forced, Password::new(password));
    let last_refused_password = Some(Password::new(password));
    CheckRequest {
        old_password: last_refused_password.clone(),
        last_refused_password,
        ..check.with_real_name(account)
    }
}

fn encode_request(request: &Request) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_frame(&mut bytes, request).unwrap();
    bytes
}

fn decode_request(bytes: &[u8]) -> Result<Request, FrameError> {
    read_frame(bytes, MAX_REQUEST_BYTES)
}

#[test]
fn batch_of_largest_checks_fits_request_and_debug_output_redacts_passwords() {
    let request = Request::Check(vec![create_check(&[b'a'; 9999], &[b'p'; 9999]); 256]);
    assert_eq!(decode_request(&encode_request(&request)).unwrap(), request);
    assert!(!format!("{request:?}").contains(&b'p'.to_string()));
}

#[test]
fn version_mismatch_names_both_versions() {
    let error = decode_request(b"ZPF\x01\x01\0\0\0\x01").unwrap_err();
    assert!(error.to_string().contains("peer: 1, this program: 5"), "{error}");
}

#[test]
fn expired_stream_reads_buffered_frame_then_times_out() {
    let (client, server) = UnixStream::pair().unwrap();
    write_frame(DeadlineStream::new(&server, Duration::ZERO), &Request::GetStatus).unwrap();
    let expired = DeadlineStream::new(&client, Duration::ZERO);
    assert_matches!(read_frame(expired, MAX_REQUEST_BYTES), Ok(Request::GetStatus));
    assert_matches!(read_frame::<Request>(expired, MAX_REQUEST_BYTES), Err(FrameError::TimedOut));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn request_round_trips_and_fails_when_truncated(account: Vec<u8>, password: Vec<u8>, length: prop::sample::Index) {
        let request = Request::Check(vec![create_check(&account, &password)]);
        let bytes = encode_request(&request);
        prop_assert_eq!(decode_request(&bytes).unwrap(), request);
        let result = decode_request(&bytes[..length.index(bytes.len())]);
        prop_assert!(matches!(result, Err(FrameError::Truncated | FrameError::Closed)));
    }
}
