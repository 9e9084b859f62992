//! Binds, rotates and resets the shared sketch.

use super::FleetAdmin;
use crate::count_call::SketchIdentity;
use crate::error::FleetError;
use tokio_postgres::Transaction;
use zipf_proto::{HashParams, RotationResult};

impl FleetAdmin {
    /// Returns the fleet's identity. If it has none, it first gets the result of `create_identity`.
    pub fn bind_identity(
        &mut self,
        create_identity: impl FnOnce() -> std::io::Result<SketchIdentity>,
    ) -> Result<SketchIdentity, FleetError> {
        self.run_transaction(async |transaction| {
            let sql = "SELECT key_check, hash_memory_kib, hash_passes FROM zipf.site FOR UPDATE";
            let row = transaction.query_one(sql, &[]).await?;
            if let Some(key_check) = row.try_get::<_, Option<&[u8]>>(0)? {
                let [memory_kib, passes] =
                    [row.try_get::<_, i32>(1)?, row.try_get(2)?].map(i32::unsigned_abs);
                let key_check = key_check
                    .try_into()
                    .map_err(|_| FleetError::Database("malformed key check".into()))?;
                return Ok(SketchIdentity {
                    key_check,
                    hash_params: HashParams { memory_kib, passes },
                });
            }
            let identity @ SketchIdentity { key_check, hash_params } = create_identity()?;
            let sql = "UPDATE zipf.site SET key_check = $1, hash_memory_kib = $2, hash_passes = $3";
            transaction
                .execute(
                    sql,
                    &[
                        &&key_check[..],
                        &(hash_params.memory_kib as i32),
                        &(hash_params.passes as i32),
                    ],
                )
                .await?;
            Ok(identity)
        })
    }

    /// Starts a new generation. Unless `is_confirmed`, it declines to discard a generation that
    /// has more submissions than the one it retains.
    pub fn rotate_generation(&mut self, is_confirmed: bool) -> Result<RotationResult, FleetError> {
        self.run_transaction(async |transaction| {
            lock_and_update_snapshot(transaction).await?;
            let sql = "SELECT number, choices, lag(choices, 1, 0::bigint) OVER (ORDER BY number)
                       FROM zipf.generation ORDER BY number DESC LIMIT 1";
            let row = transaction.query_one(sql, &[]).await?;
            let get_column = |index| row.try_get::<usize, i64>(index).map(i64::unsigned_abs);
            let (retained_count, discarded_count) = (get_column(1)?, get_column(2)?);
            if discarded_count > retained_count && !is_confirmed {
                return Ok(RotationResult::ConfirmationRequired {
                    discarded_count,
                    retained_count,
                });
            }
            transaction.batch_execute("SELECT zipf.start_generation(NULL)").await?;
            Ok(RotationResult::Started(get_column(0)? + 1))
        })
    }

    /// Empties the sketch and clears the key's check value. The hosts stay enrolled.
    pub fn reset_sketch(&mut self) -> Result<(), FleetError> {
        let script = "SELECT zipf.start_generation(NULL);
             DELETE FROM zipf.generation WHERE number < (SELECT max(number) FROM zipf.generation);
             DO $$ BEGIN
                 EXECUTE format('TRUNCATE zipf.repeat, zipf.account, zipf.block_%s', (SELECT 1 - number % 2 FROM zipf.generation));
             END $$;
             UPDATE zipf.site SET key_check = NULL";
        self.run_transaction(async |transaction| {
            lock_and_update_snapshot(transaction).await?;
            Ok(transaction.batch_execute(script).await?)
        })
    }
}

/// Acquires the fleet's lock, and merges the recent submissions into the snapshot.
async fn lock_and_update_snapshot(transaction: &Transaction<'_>) -> Result<(), FleetError> {
    let sql = "SELECT recent_cells, recent_accepted FROM zipf.site FOR UPDATE";
    let row = transaction.query_one(sql, &[]).await?;
    let (cells, accepted_count): (Vec<i32>, i64) = (row.try_get(0)?, row.try_get(1)?);
    transaction.execute("SELECT zipf.renew_snapshot($1, $2)", &[&cells, &accepted_count]).await?;
    Ok(())
}
