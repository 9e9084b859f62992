//! Any bytes on the socket yield an error, or a message that survives a round trip.
#![no_main]

use serde::{Serialize, de::DeserializeOwned};
use zipf_proto::{MAX_REQUEST_BYTES, Request, Response, read_frame, write_frame};

fn encode_frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = Vec::new();
    write_frame(&mut frame, message).expect("a decoded message can be encoded");
    frame
}

fn assert_round_trip<T: Serialize + DeserializeOwned>(frame: &[u8]) {
    if let Ok(message) = read_frame::<T>(frame, MAX_REQUEST_BYTES) {
        let encoded = encode_frame(&message);
        let decoded: T = read_frame(&encoded[..], MAX_REQUEST_BYTES).expect("a valid frame");
        assert_eq!(encode_frame(&decoded), encoded);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The raw input exercises the header parser; behind a valid header, the body parser.
    let mut framed_input = encode_frame(&())[..4].to_vec();
    framed_input.extend((input.len() as u32).to_le_bytes().iter().chain(input));
    for frame in [input, &framed_input] {
        assert_round_trip::<Request>(frame);
        assert_round_trip::<Response>(frame);
    }
});
